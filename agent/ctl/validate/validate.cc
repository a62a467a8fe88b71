#include "agent/ctl/validate/validate.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <map>
#include <memory>

#include "agent/ctl/validate/app_input.h"
#include "api/schema/manifest.h"
#include "base/files.h"
#include "base/text.h"

namespace podloop::ctl {
namespace {

mode_t FileType(const std::string& path) {
  struct stat info{};
  return stat(path.c_str(), &info) == 0 ? info.st_mode & S_IFMT : 0;
}

void PrintLine(std::FILE* stream, const std::string& line) { std::fputs((line + "\n").c_str(), stream); }

std::filesystem::path RealPath(const std::string& path) {
  std::error_code absent;
  return std::filesystem::canonical(path, absent);
}

// How many levels `path` is below `folder`; nothing if it is elsewhere.
std::optional<ptrdiff_t> DepthIn(const std::string& folder, const std::string& path) {
  const std::filesystem::path outer = RealPath(folder);
  const std::filesystem::path inner = RealPath(path);
  const auto [outer_rest, inner_rest] = std::mismatch(outer.begin(), outer.end(), inner.begin(), inner.end());
  if (outer.empty() || outer_rest != outer.end()) return std::nullopt;
  return std::distance(inner_rest, inner.end());
}

bool IsWorkload(const SkippedObject& object) {
  return object.kind == "Deployment" || object.kind == "StatefulSet" || object.kind == "DaemonSet" ||
         object.kind == "Job" || object.kind == "CronJob";
}

// A chart's output, a workload in a sub-folder, or workloads and no Pod. In the manifest folder, none would be of use.
bool LooksLikeApp(const AppInput& input, bool is_folder) {
  bool has_workload = false, has_pod = false, is_rendered = false;
  for (size_t at = 0; at < input.files.size(); ++at) {
    const AppFile& file = input.files[at];
    const Manifest manifest = ReadManifest(file.bytes, file.path);
    const bool holds_workload = std::ranges::any_of(manifest.skipped, IsWorkload);
    const bool from_chart = file.bytes.find("---\n# Source: ") != std::string::npos;
    if (is_folder && input.stored_paths[at].find('/') != std::string::npos && (holds_workload || from_chart))
      return true;
    has_workload = has_workload || holds_workload;
    has_pod = has_pod || !manifest.pods.empty() ||
              std::ranges::any_of(manifest.problems, [](const Problem& it) { return it.object.starts_with("Pod "); });
    is_rendered = is_rendered || from_chart;
  }
  return has_workload && (is_rendered || !has_pod);
}

class Validation {
 public:
  Validation(const ValidateOptions& options, std::FILE* err) : options_(options), err_(err) {}

  void CheckPaths(const std::vector<std::string>& paths, std::FILE* in) {
    if (options_.as_app) return CheckAsApp(paths, in);
    // A workload's ConfigMaps may be in the file beside it, as with `validate *.yaml`.
    if (paths.size() > 1 && std::ranges::all_of(paths, [this](const std::string& path) { return IsLooseFile(path); })) {
      const Result<AppInput> input = ReadAppInput(paths);
      if (input && LooksLikeApp(*input, false)) return CheckGuessedApp(paths.front(), input->files);
    }
    for (const std::string& path : paths) CheckPath(path, in);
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
  bool IsLooseFile(const std::string& path) const {
    return path != "-" && FileType(path) == S_IFREG && !DepthIn(options_.apps_dir, path) &&
           !DepthIn(options_.manifest_dir, path);
  }

  void CheckPath(const std::string& path, std::FILE* in) {
    // Only the files of one folder meet on a node.
    places_.clear();
    uid_owners_.clear();
    const std::optional<ptrdiff_t> in_apps = path == "-" ? std::nullopt : DepthIn(options_.apps_dir, path);
    if (in_apps) return *in_apps == 0 ? CheckEachApp(path) : CheckAsApp({path}, in);
    const bool may_be_app = path == "-" || !DepthIn(options_.manifest_dir, path);
    if (path != "-" && FileType(path) == S_IFDIR) {
      const Result<AppInput> input = may_be_app ? ReadAppInput({path}) : Error{};
      return input && LooksLikeApp(*input, true) ? CheckGuessedApp(path, input->files) : CheckFolder(path);
    }
    const std::string shown = path == "-" ? "<stdin>" : path;
    const Result<std::string> bytes = path == "-" ? ReadStream(in, kMaxFileBytes) : ReadPath(path);
    if (bytes && may_be_app) {
      if (const AppInput input{{{shown, *bytes}}, {}}; LooksLikeApp(input, false))
        return CheckGuessedApp(shown, input.files);
    }
    Check(shown, bytes);
  }

  void CheckAsApp(const std::vector<std::string>& paths, std::FILE* in) {
    const Result<AppInput> input = ReadAppInput(paths, in);
    if (input) return CheckAppFiles(paths.front(), input->files);
    ++errors_;
    PrintLine(err_, "error: " + Printable(input.error().message));
  }

  void CheckFolder(const std::string& folder) {
    const Result<std::vector<std::string>> names = ListFolder(folder);
    if (!names) return Report({.file = folder, .message = names.error().message});
    const size_t found_before = accepted_count_ + errors_;
    for (const std::string& name : *names) {
      const std::string path = fmt::format("{}{}{}", folder, folder.ends_with('/') ? "" : "/", name);
      std::string_view skip = SkipReason(name);
      // A dangling link has no type, and is reported when it is opened.
      if (const mode_t type = FileType(path); skip.empty() && type != 0 && type != S_IFREG) skip = "not a regular file";
      skip.empty() ? Check(path, ReadPath(path))
                   : PrintLine(err_, fmt::format("note: {}: skipped: {}", Printable(path), skip));
    }
    if (accepted_count_ + errors_ > found_before) return;
    Report({.file = folder,
            .message = "holds no Pod, ConfigMap or Secret that podloop reads; subfolders are not read without --app"});
  }

  static Result<std::string> ReadPath(const std::string& path) {
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "re"), std::fclose);
    return file ? ReadStream(file.get(), kMaxFileBytes) : SystemError("cannot be read", errno);
  }

  void CheckEachApp(const std::string& apps_dir) {
    const Result<std::vector<std::string>> names = ListFolder(apps_dir);
    if (!names) return Report({.file = apps_dir, .message = names.error().message});
    for (const std::string& name : *names) {
      const std::string path = (std::filesystem::path(apps_dir) / name).string();
      if (CheckAppName(name) && FileType(path) == S_IFDIR) {
        CheckAsApp({path}, nullptr);
      } else {
        PrintLine(err_, fmt::format("note: {}: skipped: not an app's folder", Printable(path)));
      }
    }
  }

  void CheckGuessedApp(const std::string& path, const std::vector<AppFile>& files) {
    CheckAppFiles(path, files);
    // So --strict still fails for what the manifest folder would skip.
    Report({.file = path,
            .message = "is checked as an app, for `podloopctl apply`: in the manifest folder its workloads would be "
                       "skipped. Pass --app if that is meant",
            .severity = Severity::kWarning});
  }

  void CheckAppFiles(const std::string& path, const std::vector<AppFile>& files) {
    const std::string folder_name = RealPath(path).filename().string();
    const AppReading reading = CheckApp(CheckAppName(folder_name) ? folder_name : "app", files);
    for (const Problem& problem : reading.problems) Report(problem);
    const Result<json::value> objects = ParseJson(reading.app ? reading.app->objects : "[]");
    for (const json::value& object : (objects ? JsonView(*objects) : JsonView()).Items()) {
      ++accepted_count_;
      if (options_.json) accepted_.push_back(object);
    }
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
  validation.CheckPaths(options.paths, in);
  return validation.Finish(out);
}

}  // namespace podloop::ctl
