#include "api/apps/object_reader.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/apps/helm_hooks.h"
#include "api/apps/object_checks.h"
#include "api/apps/object_defaults.h"
#include "api/apps/object_parts.h"
#include "api/schema/conform.h"
#include "api/schema/validation.h"

namespace podloop {
namespace {

// Helm prints these before a chart that it took from a registry.
bool IsPullNotice(JsonView document) { return document["Pulled"] && document["Digest"] && !document["kind"]; }

// A dump of a namespace has a Deployment's ReplicaSets and their Pods too.
bool IsMadeByWorkload(JsonView object, std::string_view kind) {
  if (kind != "Pod" && kind != "ReplicaSet" && kind != "Job") return false;
  return std::ranges::any_of(object["metadata"]["ownerReferences"].Items(), [](JsonView owner) {
    return owner["controller"].Bool() && (WorkloadKindOf(owner) || owner["kind"].Text() == "ReplicaSet");
  });
}

void CheckObject(const Cursor& object) {
  const std::string_view kind = object["kind"].Text();
  CheckHelmHook(object["metadata"]);
  if (kind == "ConfigMap") return ValidateData(object, DataKind::kConfigMap);
  if (kind == "Secret") return ValidateData(object, DataKind::kSecret);
  ValidateMetadata(object["metadata"]);
  if (kind == "Service") CheckService(object);
  if (kind == "PersistentVolumeClaim") CheckClaim(object);
  if (kind == "PersistentVolume") CheckPersistentVolume(object);
  if (WorkloadKindOf(object.view())) CheckWorkload(object);
}

}  // namespace

void ObjectReader::Read(std::string_view file, const Document& document, Findings& findings) {
  if (IsPullNotice(document.value)) return;
  file_ = file;
  document_ = &document;
  findings.Enter(document);
  ReadObject(Cursor(document.value, "", findings), {});
}

void ObjectReader::ReadObject(const Cursor& given, Type implied) {
  Findings& findings = given.findings();
  if (IsOverfull() || !findings.HasRoomFor(Severity::kError)) return;
  findings.SetObject("");
  if (!given.Value().is_object()) return given.Fail("must be a mapping with apiVersion, kind and metadata");
  if (HoldsTwoObjects(given)) return;
  const Type type{given["apiVersion"] ? given["apiVersion"].Text() : implied.version,
                  given["kind"] ? given["kind"].Text() : implied.kind};
  if (type.kind.empty()) return given["kind"].Fail("is required, such as Deployment or Service");
  if (type.version.empty()) return given["apiVersion"].Fail("is required, such as v1 or apps/v1");
  const KindVerdict verdict = JudgeKind(type.version, type.kind);
  using enum KindVerdict::Treatment;
  if (verdict.treatment == kList) return ReadList(given, type);

  ++count_;
  const JsonView metadata = given.view()["metadata"];
  findings.SetObject(ObjectTitle(type.kind, metadata["namespace"].Text(), metadata["name"].Text()));
  if (IsHookOfNoRelease(metadata)) {
    // Helm installs no such object either.
  } else if (IsMadeByWorkload(given.view(), type.kind)) {
    NoteIdle(given, fmt::format("owned {}", type.kind), "the workload that owns it makes its own; remove it");
  } else if (verdict.treatment == kRead) {
    ReadItem(given, type, verdict.fields);
  } else if (verdict.treatment == kNoEffect) {
    NoteIdle(given, std::string(type.kind), verdict.advice);
    NoteLostEffects(given.view(), type.kind);
  } else if (verdict.treatment != kAccepted) {
    given[verdict.treatment == kBadKind ? "kind" : "apiVersion"].Fail(verdict.advice);
  }
}

void ObjectReader::ReadList(const Cursor& list, Type type) {
  Conform(list, schema::kList);
  const Cursor items = list["items"];
  items.FailIf(!list.Members().contains("items"), "is required; an empty list has \"items: []\"");
  items.FailIf(items && !items.Value().is_array(), "must be a list");
  const Type implied = type.kind == "List" ? Type() : Type{type.version, type.kind.substr(0, type.kind.size() - 4)};
  for (size_t i = 0; i < items.Items().size() && !IsOverfull(); ++i) {
    if (items.At(i)) ReadObject(items.At(i), implied);
  }
}

void ObjectReader::ReadItem(const Cursor& given, Type type, schema::Fields fields) {
  given.findings().ReportDuplicates(given.path());
  json::value object = Conform(given, fields);
  object.get_object()["apiVersion"] = type.version;
  object.get_object()["kind"] = type.kind;
  ApplyObjectDefaults(object);
  CheckObject(Cursor(object, given.path(), given.findings()));
  if (JsonView(object)["spec"]["type"].Text() == "ExternalName") {
    return NoteIdle(given, "ExternalName Service", kOutsideHostAdvice);
  }
  if (JsonView(object)["metadata"]["name"]) Keep(given, std::move(object));
}

void ObjectReader::Keep(const Cursor& given, json::value object) {
  const std::string title = ObjectTitle(object);
  const auto other = objects_.read.find(title);
  if (other != objects_.read.end()) {
    // A chart repeats an object as a hook so that its hooks can use it before the rest is installed.
    const bool is_hook = static_cast<bool>(ReadHelmHook(JsonView(object)["metadata"]));
    const bool other_is_hook = static_cast<bool>(ReadHelmHook(JsonView(other->second.value)["metadata"]));
    if (is_hook == other_is_hook || WorkloadKindOf(object)) {
      return given["metadata"]["name"].Fail(
          fmt::format("{} is already defined at {}; rename or remove one", title, other->second.place.Describe()));
    }
    if (is_hook) return;
  }
  objects_.read.insert_or_assign(title, AppObject{std::move(object), PlaceOf(given)});
}

void ObjectReader::NoteIdle(const Cursor& given, std::string kind, std::string_view advice) {
  const auto entry = objects_.idle.try_emplace(std::move(kind), IdleObjects{PlaceOf(given), std::string(advice)}).first;
  entry->second.names.push_back(Quoted(given["metadata"]["name"].Text()));
}

void ObjectReader::NoteLostEffects(JsonView object, std::string_view kind) {
  const JsonView metadata = object["metadata"];
  const std::string_view ns = metadata["namespace"].Text().empty() ? "default" : metadata["namespace"].Text();
  if (kind.ends_with("NetworkPolicy")) {
    objects_.network_policies.push_back(fmt::format("{:.63}/{:.253}", ns, metadata["name"].Text()));
  } else if (kind == "Endpoints" || kind == "EndpointSlice") {
    const JsonView service = kind == "Endpoints" ? metadata["name"] : metadata["labels"]["kubernetes.io/service-name"];
    objects_.services_with_endpoints.insert(ObjectTitle("Service", ns, service.Text()));
  }
}

}  // namespace podloop
