#include "agent/config/config_file.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "api/document/document.h"
#include "base/files.h"

namespace podloop::config {
namespace {

constexpr std::string_view kConfigKind = "KubeletConfiguration";
constexpr std::string_view kConfigVersion = "kubelet.config.k8s.io/v1beta1";

// The names that may follow `prefix`, which is empty or ends with a dot.
std::vector<std::string_view> NamesUnder(std::string_view prefix) {
  std::vector<std::string_view> names;
  for (const Field& field : Fields()) {
    if (field.name.empty() || !field.name.starts_with(prefix)) continue;
    const std::string_view rest = field.name.substr(prefix.size());
    names.push_back(rest.substr(0, rest.find('.')));
  }
  return names;
}

class DocumentReader {
 public:
  DocumentReader(const std::string& file, const Document& document, bool drop_in, Values& values)
      : file_(file), document_(document), drop_in_(drop_in), values_(values) {}

  void Read() {
    const JsonView root(document_.value);
    if (!document_.value.is_object()) return Report("", "must be a map of fields, with apiVersion and kind");
    if (root["kind"].Text() != kConfigKind) return Report("kind", fmt::format("must be {}", kConfigKind));
    if (root["apiVersion"].Text() != kConfigVersion) Report("apiVersion", fmt::format("must be {}", kConfigVersion));
    for (const Problem& duplicate : document_.duplicates) values_.Report(duplicate);
    ReadGroup("", root.Members());
  }

 private:
  void ReadGroup(const std::string& prefix, const json::object& group) {
    const std::vector<std::string_view> names = NamesUnder(prefix);
    for (const auto& [key, value] : group) {
      const std::string path = prefix + std::string(key);
      if (path == "kind" || path == "apiVersion") continue;
      if (std::ranges::count(names, std::string_view(key)) == 0) {
        const std::string hint = DidYouMean(key, names);
        Report(path, hint.empty() ? "unknown field" : "unknown field; " + hint, Severity::kWarning);
      } else if (const Field* field = FindField(path)) {
        ReadField(*field, value);
      } else if (value.is_object()) {
        ReadGroup(path + ".", value.get_object());
      } else if (!value.is_null()) {
        Report(path, fmt::format("must be a map, with fields such as {}", NamesUnder(path + ".").front()));
      }
    }
  }

  void ReadField(const Field& field, const json::value& value) {
    values_.Set(field, value, PlaceOf(field.name), drop_in_, ParentOf(file_));
    const auto note = [&](const std::string& path) { values_.SetPlace(path, PlaceOf(path)); };
    for (const auto& member : JsonView(value).Members()) {
      note(fmt::format("{}.{}", field.name, std::string_view(member.key())));
    }
    for (size_t i = 0; i < JsonView(value).Items().size(); ++i) note(fmt::format("{}[{}]", field.name, i));
  }

  Values::Place PlaceOf(std::string_view path) const { return {file_, std::max(document_.LineOf(path), 1)}; }

  void Report(const std::string& path, std::string message, Severity severity = Severity::kError) {
    values_.Report({file_, PlaceOf(path).line, path, std::move(message), severity});
  }

  const std::string& file_;
  const Document& document_;
  bool drop_in_;
  Values& values_;
};

void ApplyOne(const std::string& path, bool drop_in, Values& values) {
  const auto bytes = ReadFile(path, kMaxFileBytes);
  if (!bytes) return values.Report({.file = drop_in ? "--config-dir" : "--config", .message = bytes.error().message});
  const Documents read = ReadDocuments(*bytes, path);
  if (read.error) return values.Report(*read.error);
  if (read.documents.empty()) {
    if (!drop_in) values.Report({.file = path, .message = fmt::format("is empty; it must hold a {}", kConfigKind)});
    return;
  }
  DocumentReader(path, read.documents.front(), drop_in, values).Read();
  if (read.documents.size() > 1) {
    values.Report({.file = path,
                   .line = read.documents[1].LineOf(),
                   .message = "only the first document is read; put further ones in --config-dir",
                   .severity = Severity::kWarning});
  }
}

}  // namespace

void ApplyFile(const std::string& path, Values& values) { ApplyOne(path, false, values); }

void ApplyDropIns(const std::string& folder, Values& values) {
  const auto names = ListFolder(folder);
  if (!names) return values.Report({.file = "--config-dir", .message = names.error().message});
  for (const std::string& name : *names) {
    const std::string path = fmt::format("{}/{}", folder, name);
    struct stat entry{};
    if (lstat(path.c_str(), &entry) == 0 && S_ISDIR(entry.st_mode)) {
      ApplyDropIns(path, values);
    } else if (name.ends_with(".conf")) {
      ApplyOne(path, true, values);
    } else if (name.ends_with(".yaml") || name.ends_with(".yml") || name.ends_with(".json")) {
      values.Report(
          {.file = path, .message = "skipped: a drop-in's name ends in .conf", .severity = Severity::kWarning});
    }
  }
}

}  // namespace podloop::config
