#include "runtime/volumes/env_files.h"

#include <sys/stat.h>

#include "api/fields.h"
#include "runtime/spec/env_file.h"
#include "runtime/spec/pod_paths.h"
#include "runtime/volumes/sub_paths.h"

namespace podloop {
namespace {

constexpr off_t kLargestEnvFile = 1 << 20;

Result<std::string> ReadFromEmptyDir(const Pod& pod, const FileKeyRef& ref, const PathSettings& paths) {
  const auto volume = std::ranges::find(pod.spec.volumes, ref.volume, &Volume::name);
  if (volume == pod.spec.volumes.end() || !std::holds_alternative<EmptyDirVolume>(volume->source))
    return Error{"there is no such emptyDir", Code::kInvalid};
  const auto file = OpenSubPath(VolumePath(paths, pod.uid, *volume), ref.path, IfMissing::kFail);
  if (file.Is(Code::kNotFound)) return Error{"there is no such file", Code::kNotFound};
  if (!file) return file.error();
  struct stat there{};
  if (fstat(file->get(), &there) != 0 || !S_ISREG(there.st_mode)) return Error{"it is not a regular file"};
  if (there.st_size > kLargestEnvFile) return Error{"it is larger than 1 MiB", Code::kInvalid};
  return ReadFile(PathOfFd(*file), kLargestEnvFile);
}

}  // namespace

bool ReadsEnvFiles(const Container& container) {
  return std::ranges::any_of(container.env,
                             [](const EnvVar& one) { return std::holds_alternative<FileKeyRef>(one.value); });
}

Result<std::map<size_t, std::string>> ReadEnvFiles(const Pod& pod, const Container& container,
                                                   const PathSettings& paths) {
  std::map<size_t, std::string> values;
  for (size_t i = 0; i < container.env.size(); ++i) {
    const auto* ref = std::get_if<FileKeyRef>(&container.env[i].value);
    if (ref == nullptr) continue;
    const Result<std::string> text = ReadFromEmptyDir(pod, *ref, paths);
    Result<std::string> value = text ? FindInEnvFile(*text, ref->key) : text;
    if (!value) {
      return InField(
          {fmt::format(R"(cannot use file "{}" of volume "{}": {})", ref->path, ref->volume, value.error().message)},
          fmt::format("{}.env[{}]", FieldOf(pod, container), i));
    }
    values[i] = std::move(*value);
  }
  return values;
}

}  // namespace podloop
