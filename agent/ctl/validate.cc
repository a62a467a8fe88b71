#include "agent/ctl/validate.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <memory>

#include "api/schema/manifest.h"
#include "base/files.h"
#include "base/text.h"

namespace podloop {
namespace {

// Stops just beyond the size limit, which ReadManifest then names. Unlike ReadFile it waits for a pipe's writer.
Result<std::string> ReadStream(std::FILE* stream) {
  std::string bytes;
  char block[1 << 16];
  while (bytes.size() <= kMaxFileBytes && std::feof(stream) == 0) {
    bytes.append(block, std::fread(block, 1, sizeof block, stream));
    if (std::ferror(stream) != 0) return SystemError("cannot be read", errno);
  }
  return bytes;
}

mode_t FileType(const std::string& path) {
  struct stat info{};
  return stat(path.c_str(), &info) == 0 ? info.st_mode & S_IFMT : 0;
}

void PrintLine(std::FILE* stream, const std::string& line) { std::fputs((line + "\n").c_str(), stream); }

class Validation {
 public:
  Validation(const ValidateOptions& options, std::FILE* err) : options_(options), err_(err) {}

  void CheckPath(const std::string& path, std::FILE* in) {
    // Only the files of one folder meet on a node.
    places_.clear();
    uid_owners_.clear();
    if (path == "-") return Check("<stdin>", ReadStream(in));
    FileType(path) == S_IFDIR ? CheckFolder(path) : CheckFile(path);
  }

  int Finish(std::FILE* out) {
    if (options_.json) {
      json::object list{{"apiVersion", "v1"}, {"kind", "List"}};
      list["items"] = std::move(accepted_);
      PrintLine(out, json::serialize(list));
    }
    if (std::fflush(out) != 0) Report({.file = "<stdout>", .message = SystemError("cannot be written", errno).message});
    const auto counted = [](size_t number, std::string_view noun) {
      return fmt::format("{} {}{}", number, noun, number == 1 ? "" : "s");
    };
    PrintLine(err_, fmt::format("{}, {}, {}", counted(accepted_count_, "valid object"), counted(errors_, "error"),
                                counted(warnings_, "warning")));
    return errors_ > 0 || (options_.strict && warnings_ > 0) ? 1 : 0;
  }

 private:
  void CheckFolder(const std::string& folder) {
    const Result<std::vector<std::string>> names = ListFolder(folder);
    if (!names) return Report({.file = folder, .message = names.error().message});
    const size_t found_before = accepted_count_ + errors_;
    for (const std::string& name : *names) {
      const std::string path = fmt::format("{}{}{}", folder, folder.ends_with('/') ? "" : "/", name);
      std::string_view skip = SkipReason(name);
      // A dangling link has no type, and is reported when it is opened.
      if (const mode_t type = FileType(path); skip.empty() && type != 0 && type != S_IFREG) skip = "not a regular file";
      skip.empty() ? CheckFile(path) : PrintLine(err_, fmt::format("note: {}: skipped: {}", Printable(path), skip));
    }
    if (accepted_count_ + errors_ > found_before) return;
    Report(
        {.file = folder, .message = "holds no Pod, ConfigMap or Secret that podloop reads; subfolders are not read"});
  }

  void CheckFile(const std::string& path) {
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "re"), std::fclose);
    Check(path, file ? ReadStream(file.get()) : SystemError("cannot be read", errno));
  }

  void Check(const std::string& file, const Result<std::string>& bytes) {
    if (!bytes) return Report({.file = file, .message = bytes.error().message});
    Manifest manifest = ReadManifest(*bytes, file);
    for (const Problem& problem : manifest.problems) Report(problem);
    std::multimap<int, json::value*> by_line;
    for (ManifestPod& pod : manifest.pods) {
      by_line.emplace(pod.line, &pod.object);
      if (pod.lost_fields.empty()) continue;
      PrintLine(err_, fmt::format("note: {}:{}: as a new pod, {} would be held back by {}", Printable(file), pod.line,
                                  pod.name, pod.lost_fields.front()));
    }
    for (ManifestData& data : manifest.data) by_line.emplace(data.line, &data.object);
    for (const auto& [line, object] : by_line) Accept(file, line, std::move(*object));
  }

  void Accept(const std::string& file, int line, json::value object) {
    const JsonView metadata = JsonView(object)["metadata"];
    const std::string title =
        fmt::format("{} {}/{}", JsonView(object)["kind"].Text(),
                    metadata["namespace"] ? metadata["namespace"].Text() : "default", metadata["name"].Text());
    if (const auto [first, fresh] = places_.emplace(title, fmt::format("{}:{}", file, line)); !fresh) {
      return Report(
          {.file = file,
           .line = line,
           .field = "metadata.name",
           .message = fmt::format("{} is already defined in {}; rename or remove one", title, first->second)});
    }
    if (metadata["uid"] && JsonView(object)["kind"].Text() == "Pod") {
      if (const auto [first, fresh] = uid_owners_.emplace(metadata["uid"].Text(), title); !fresh) {
        return Report(
            {file, line, "metadata.uid", fmt::format("is already the UID of {}; leave it out", first->second)});
      }
    }
    ++accepted_count_;
    if (options_.json) accepted_.push_back(std::move(object));
  }

  void Report(const Problem& problem) {
    const bool error = problem.severity == Severity::kError;
    ++(error ? errors_ : warnings_);
    PrintLine(err_, (error ? "error: " : "warning: ") + Describe(problem));
  }

  const ValidateOptions& options_;
  std::FILE* err_;
  std::map<std::string, std::string> places_;  // Where each object was first defined.
  std::map<std::string, std::string> uid_owners_;
  json::array accepted_;
  size_t accepted_count_ = 0;
  size_t errors_ = 0;
  size_t warnings_ = 0;
};

}  // namespace

int RunValidate(const ValidateOptions& options, std::FILE* in, std::FILE* out, std::FILE* err) {
  Validation validation(options, err);
  for (const std::string& path : options.paths) validation.CheckPath(path, in);
  return validation.Finish(out);
}

}  // namespace podloop
