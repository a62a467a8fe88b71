#include "api/schema/manifest.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/schema/conform.h"
#include "api/schema/defaults.h"
#include "api/schema/formats.h"
#include "api/schema/lost_fields.h"
#include "api/schema/pod_codec.h"
#include "api/schema/validation.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr std::string_view kReadKinds[] = {"Pod",     "ConfigMap",     "Secret",    "List",
                                           "PodList", "ConfigMapList", "SecretList"};
// Other groups can hold any kind, since extensions add them.
constexpr std::string_view kOtherCoreKinds =
    "Binding ComponentStatus Endpoints Event LimitRange Namespace Node PersistentVolume PersistentVolumeClaim "
    "PodTemplate ReplicationController ResourceQuota Service ServiceAccount";
constexpr std::string_view kControllerKinds = "Deployment DaemonSet StatefulSet ReplicaSet ReplicationController Job";
constexpr std::string_view kAppKinds = "Deployment DaemonSet StatefulSet Job CronJob Service PersistentVolumeClaim";

std::string AdviceOnKind(std::string_view kind) {
  if (IsAmong(kind, kAppKinds)) return "it runs as part of an app; release it with podloopctl apply NAME -f FILE";
  if (IsAmong(kind, kControllerKinds)) {
    return "write it as a Deployment, and release that with podloopctl apply NAME -f FILE";
  }
  return "podloop reads only Pods, ConfigMaps and Secrets from the manifest folder";
}

class ManifestReader {
 public:
  explicit ManifestReader(std::string_view file) : findings_(file) {}

  void Read(const Document& document) {
    findings_.Enter(document);
    ReadObject(Cursor(document.value, "", findings_), "");
    findings_.ReportDuplicates("");
  }

  Manifest Finish() && {
    manifest_.problems = std::move(findings_).Finish();
    return std::move(manifest_);
  }

 private:
  // The items of a PodList need not say that they are Pods.
  void ReadObject(const Cursor& object, std::string_view implied_kind) {
    if (!findings_.HasRoomFor(Severity::kError)) return;
    findings_.SetObject("");
    errors_before_ = findings_.errors();
    if (!object.Value().is_object()) return object.Fail("must be a mapping with apiVersion, kind and metadata");
    if (HoldsTwoObjects(object)) return;
    const std::string_view kind = object["kind"] ? object["kind"].Text() : implied_kind;
    const Cursor version = object["apiVersion"];
    version.FailIf(version.Text().empty() && (version || implied_kind.empty()), "is required; for a Pod it is v1");
    if (kind.empty()) return object["kind"].Fail("is required; podloop reads Pod, ConfigMap, Secret and List");
    const bool extension =
        version.Text().find('.') != std::string_view::npos && version.Text().find('/') != std::string_view::npos;
    if (std::ranges::count(kReadKinds, kind) == 0 || (extension && kind != "Pod")) return Skip(object, kind);
    if (version && version.Text() != "v1")
      version.Fail(fmt::format("must be v1 for a {}, got {}", kind, Quoted(version.Text())));
    kind.ends_with("List") ? ReadList(object, kind.substr(0, kind.size() - 4)) : ReadItem(object, kind);
  }

  std::vector<std::string> LostFields(const Cursor& pod, size_t problems_before) const {
    std::vector<std::string> lost;
    for (const Problem& problem : findings_.problems().subspan(problems_before)) {
      if (problem.kind != Problem::Kind::kUnknownField && problem.kind != Problem::Kind::kDuplicateField) continue;
      const std::string path = problem.field.substr(pod.path().empty() ? 0 : pod.path().size() + 1);
      if (!MayRunWithout(path)) lost.push_back(Printable(path + ": " + problem.message));
    }
    if (!findings_.HasRoomFor(Severity::kWarning)) lost.emplace_back("its file has too many warnings to be checked");
    return lost;
  }

  void ReadList(const Cursor& list, std::string_view item_kind) {
    Conform(list, schema::kList);
    const Cursor items = list["items"];
    items.FailIf(!list.Members().contains("items"), "is required; an empty list has \"items: []\"");
    items.FailIf(items && !items.Value().is_array(), "must be a list");
    for (size_t i = 0; i < items.Items().size(); ++i) ReadObject(items.At(i), item_kind);
    findings_.SetObject("");
  }

  void ReadItem(const Cursor& given, std::string_view kind) {
    const Cursor name = given["metadata"]["name"];
    const std::string_view given_ns = given["metadata"]["namespace"].Text();
    const std::string ns(given_ns.empty() ? "default" : given_ns);
    const std::string title = fmt::format("{} {:.63}/{:.253}", kind, ns, name.Text());
    const int line = findings_.LineOf(given.path());
    findings_.SetObject(title);
    const size_t problems_before = findings_.problems().size();
    findings_.ReportDuplicates(given.path());

    const bool is_pod = kind == "Pod";
    const DataKind data_kind = kind == "Secret" ? DataKind::kSecret : DataKind::kConfigMap;
    json::value object = Conform(given, is_pod             ? schema::kPod
                                        : kind == "Secret" ? schema::kSecret
                                                           : schema::kConfigMap);
    if (is_pod) ApplyPodDefaults(object);
    const Cursor checked(object, given.path(), findings_);
    is_pod ? ValidatePod(checked) : ValidateData(checked, data_kind);
    if (const auto [first, fresh] = lines_.emplace(title, line); !fresh) {
      name.Fail(fmt::format("{} is already defined on line {}; rename or remove one", title, first->second));
    }
    if (findings_.errors() != errors_before_) return;

    if (is_pod) {
      manifest_.pods.push_back({ns, name.String(), line, std::move(object), LostFields(given, problems_before)});
    } else if (const Result<DataPtr> data = DecodeDataObject(object, data_kind)) {
      manifest_.data.push_back({*data, line, std::move(object)});
    }
  }

  void Skip(const Cursor& object, std::string_view kind) {
    const bool core = object["apiVersion"].Text().find('/') == std::string_view::npos;
    const std::string_view single = kind.substr(0, kind.size() - (kind.ends_with("List") ? 4 : 0));
    const bool known = !core || IsAmong(single, kOtherCoreKinds) || IsAmong(single, kControllerKinds);
    if (const std::string guess = known ? "" : DidYouMean(kind, kReadKinds); !guess.empty()) {
      return object["kind"].Fail(fmt::format("unknown kind {}; {}", Quoted(kind), guess));
    }
    if (!Matches(Syntax::kDnsLabel, Lower(kind))) {
      return object["kind"].Fail("must be a name in ASCII letters and digits, such as Pod, got " + Quoted(kind));
    }
    if (!findings_.HasRoomFor(Severity::kWarning)) return;
    SkippedObject skipped{.kind = std::string(kind),
                          .name = fmt::format("{:.253}", object["metadata"]["name"].Text()),
                          .line = findings_.LineOf(object.path()),
                          .known = known,
                          .reason = (known ? "" : "unknown kind; ") + AdviceOnKind(kind)};
    findings_.SetObject(skipped.kind + " " + skipped.name);
    object["kind"].Warn(fmt::format("skipped {} {}: {}", skipped.kind, Quoted(skipped.name), skipped.reason),
                        known ? Problem::Kind::kSkippedKind : Problem::Kind::kUnknownKind);
    manifest_.skipped.push_back(std::move(skipped));
  }

  Findings findings_;
  size_t errors_before_ = 0;  // Their number when the current object began.
  Manifest manifest_;
  std::map<std::string, int> lines_;  // Of the objects so far, by kind and name.
};

}  // namespace

Manifest ReadManifest(std::string_view bytes, std::string_view file) {
  Documents read = ReadDocuments(bytes, file);
  if (read.error) return {.problems = {*read.error}};
  if (read.documents.empty()) {
    return {.problems = {{.file = std::string(file), .message = "is empty; write a Pod in it, or remove the file"}}};
  }
  ManifestReader reader(file);
  for (Document& document : read.documents) {
    reader.Read(document);
    document = {};
  }
  return std::move(reader).Finish();
}

std::string_view SkipReason(std::string_view file_name) {
  if (file_name.starts_with('.')) return "hidden file";
  const std::string name = Lower(file_name);
  if (name.ends_with('~') || (name.starts_with('#') && name.ends_with('#'))) return "editor's backup file";
  // Vim writes this name to see whether it may create files.
  if (name == "4913") return "editor's temporary file";
  const std::vector<std::string_view> parts = Split(name, '.');
  for (size_t i = 1; i < parts.size(); ++i) {
    // After the real extension a date or a number may follow, as in web.yaml.bak-20250131 and web.yaml.save.1.
    const bool after_extension = i > 1 && IsAmong(parts[i - 1], "yaml yml json");
    if (i + 1 < parts.size() && !after_extension) continue;
    const std::string_view word = parts[i].substr(0, parts[i].find_first_of("0123456789-_"));
    if (IsAmong(word, "bak backup bkp old orig rej save")) return "backup file";
    if (IsAmong(word, "swp swo swx tmp temp part partial crdownload")) return "temporary file";
    if (IsAmong(word, "dpkg ucf rpmsave rpmnew rpmorig pacnew pacsave")) return "package manager's copy";
    if (word == "disabled") return "disabled by its name";
  }
  return "";
}

}  // namespace podloop
