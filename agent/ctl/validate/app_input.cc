#include "agent/ctl/validate/app_input.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <memory>

#include "agent/apps/folder/app_files.h"
#include "api/schema/manifest.h"
#include "base/text.h"

namespace podloop::ctl {
namespace {

// A name under which the agent reads it.
std::string StoredName(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  const bool is_read = (name.ends_with(".yaml") || name.ends_with(".yml") || name.ends_with(".json")) &&
                       !name.starts_with('.') && SkipReason(name).empty();
  return is_read ? std::string(name) : "app.yaml";
}

Result<AppInput> ReadFolderSource(const std::string& folder) {
  Result<std::vector<AppFile>> files = ReadAppFiles(folder);
  if (!files) return files.error();
  if (files->empty()) return Error{folder + " holds no .yaml, .yml or .json file", Code::kInvalid};
  AppInput input{std::move(*files), {}};
  for (AppFile& file : input.files) {
    input.stored_paths.push_back(file.path);
    file.path = fmt::format("{}{}{}", folder, folder.ends_with('/') ? "" : "/", file.path);
  }
  return input;
}

Result<AppInput> ReadStreamSource(const std::string& shown, std::FILE* stream) {
  Result<std::string> bytes =
      stream != nullptr ? ReadStream(stream, kMaxAppBytes) : SystemError("cannot be read", errno);
  if (!bytes) return Error{shown + ": " + bytes.error().message, bytes.error().code};
  if (Trim(*bytes).empty()) return Error{shown + " is empty", Code::kInvalid};
  AppInput input{{}, {StoredName(shown)}};
  input.files.push_back({shown, std::move(*bytes)});
  return input;
}

Result<AppInput> ReadSource(const std::string& source, std::FILE* in) {
  if (source == "-") return ReadStreamSource("<stdin>", in);
  std::error_code ignored;
  if (std::filesystem::is_directory(source, ignored)) return ReadFolderSource(source);
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(source.c_str(), "re"), std::fclose);
  return ReadStreamSource(source, file.get());
}

}  // namespace

Result<std::string> ReadStream(std::FILE* stream, size_t limit) {
  std::string bytes;
  char block[1 << 16];
  while (bytes.size() <= limit && std::feof(stream) == 0) {
    bytes.append(block, std::fread(block, 1, sizeof block, stream));
    if (std::ferror(stream) != 0) return SystemError("cannot be read", errno);
  }
  return bytes;
}

Result<AppInput> ReadAppInput(const std::vector<std::string>& sources, std::FILE* in) {
  AppInput whole;
  size_t bytes = 0;
  for (size_t number = 1; number <= sources.size(); ++number) {
    Result<AppInput> part = ReadSource(sources[number - 1], in);
    if (!part) return part.error();
    // Several sources may each have a file of one name.
    const std::string prefix = sources.size() > 1 ? fmt::format("{}/", number) : "";
    for (const std::string& path : part->stored_paths) whole.stored_paths.push_back(prefix + path);
    for (AppFile& file : part->files) {
      bytes += file.bytes.size();
      whole.files.push_back(std::move(file));
    }
    if (bytes > kMaxAppBytes || whole.files.size() > kMaxAppFiles) {
      return Error{fmt::format("an app may have at most {} files and {} MiB", kMaxAppFiles, kMaxAppBytes >> 20),
                   Code::kInvalid};
    }
  }
  return whole;
}

AppReading CheckApp(std::string_view name, const std::vector<AppFile>& files) {
  AppReading reading = ReadApp(name, files);
  if (const AppPtr app = reading.app;
      app && app->workloads.empty() && app->services.empty() && app->data.empty() && app->claims.empty()) {
    reading.app = nullptr;
    reading.problems.push_back({.file = files.size() == 1 ? files.front().path : std::string(name),
                                .message = "holds no workload, Service, ConfigMap, Secret or claim"});
  }
  const std::vector<Problem> by_line = std::exchange(reading.problems, {});
  for (const Severity severity : {Severity::kError, Severity::kWarning}) {
    std::ranges::copy_if(by_line, std::back_inserter(reading.problems),
                         [&](const Problem& problem) { return problem.severity == severity; });
  }
  return reading;
}

}  // namespace podloop::ctl
