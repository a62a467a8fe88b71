#include "api/schema/pod_codec.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/schema/claims_codec.h"
#include "api/schema/content_hash.h"
#include "api/schema/defaults.h"
#include "api/schema/pod_assembly.h"
#include "api/schema/schema.h"
#include "api/schema/support.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr std::string_view kConfigHash = "kubernetes.io/config.hash";
constexpr std::string_view kLastApplied = "kubectl.kubernetes.io/last-applied-configuration";
constexpr json::string_view kRedacted = "<redacted>";

// Everything of a stored or served pod that WithSpec does not read.
Result<Pod> DecodeIdentity(JsonView object) {
  const JsonView metadata = object["metadata"];
  Pod pod{.uid = PodUid(metadata["uid"].String()),
          .name = metadata["name"].String(),
          .ns = metadata["namespace"] ? metadata["namespace"].String() : "default",
          .annotations = metadata["annotations"].Map(),
          .generation = metadata["generation"].Int(),
          .created_at = ParseTime(metadata["creationTimestamp"].Text()).value_or(WallTime()),
          .deleted_at = ParseTime(metadata["deletionTimestamp"].Text()).value_or(WallTime())};
  if (!Matches(Syntax::kDnsSubdomain, pod.name) || !Matches(Syntax::kDnsLabel, pod.ns) ||
      !Matches(Syntax::kFolderName, pod.uid.value)) {
    return Error{fmt::format("pod {} lacks a valid name, namespace or UID", Quoted(pod.name)), Code::kInvalid};
  }
  if (const std::optional<int64_t> grace = metadata["deletionGracePeriodSeconds"].OptionalInt()) {
    pod.deletion_grace = Seconds(std::clamp<int64_t>(*grace, 0, INT32_MAX));
  }
  if (object["status"]) pod.api_status = std::make_shared<const PodStatus>(DecodePodStatus(object["status"]));
  if (object["status"]["qosClass"]) pod.spec.qos = pod.api_status->qos;
  pod.claims = ReadPodClaims(object["spec"], object["status"]);
  return pod;
}

void MarkSource(Pod& pod, WallTime seen_at) {
  pod.annotations["kubernetes.io/config.source"] = Name(pod.source);
  pod.annotations["kubernetes.io/config.seen"] = FormatTime(seen_at, 9);
}

void TolerateNoExecute(json::object& spec) {
  const json::object toleration{{"operator", "Exists"}, {"effect", "NoExecute"}};
  json::array& tolerations = spec.emplace("tolerations", json::array()).first->value().get_array();
  if (std::ranges::count(tolerations, toleration) == 0) tolerations.push_back(toleration);
}

std::string EncodeMetadata(const Pod& pod) {
  json::object metadata{{"name", pod.name}, {"namespace", pod.ns}, {"uid", pod.uid.value}};
  if (pod.generation != 0) metadata["generation"] = pod.generation;
  if (pod.created_at != WallTime()) metadata["creationTimestamp"] = FormatTime(pod.created_at);
  if (pod.IsBeingDeleted()) metadata["deletionTimestamp"] = FormatTime(pod.deleted_at);
  if (pod.deletion_grace) metadata["deletionGracePeriodSeconds"] = pod.deletion_grace->count();
  if (!pod.labels.empty()) metadata["labels"] = ToJson(pod.labels);
  if (!pod.annotations.empty()) metadata["annotations"] = ToJson(pod.annotations);
  std::string text = json::serialize(metadata);
  if (!pod.metadata_json.empty()) text.insert(text.size() - 1, "," + pod.metadata_json);
  return text;
}

std::string EncodeStatusOf(const Pod& pod, const PodStatus& status) {
  json::object encoded = EncodePodStatus(status);
  if (pod.claims) EncodeClaimStatuses(*pod.claims, encoded);
  return json::serialize(encoded);
}

json::value EncodeAsValue(const Pod& pod, const PodStatus* status) {
  Result<json::value> value = ParseJson(EncodePod(pod, status));
  return value ? std::move(*value) : json::value();
}

void Redact(json::value& value, schema::Fields fields) {
  if (json::array* items = value.if_array()) {
    for (json::value& item : *items) Redact(item, fields);
  } else if (json::object* members = value.if_object()) {
    for (auto& member : *members) {
      const schema::Field* field = schema::Find(fields, member.key());
      if (member.key() == kLastApplied || (field != nullptr && field->sensitive)) {
        member.value() = kRedacted;
      } else if (field != nullptr) {
        Redact(member.value(), field->Members());
      }
    }
  }
}

Result<StringMap> DecodeBase64Values(JsonView map) {
  StringMap decoded;
  for (const auto& [key, value] : map.Members()) {
    std::optional<std::string> bytes = DecodeBase64(JsonView(value).Text());
    if (!bytes) return Error{fmt::format("the value of {} is not base64", Quoted(key)), Code::kInvalid};
    decoded.emplace(key, std::move(*bytes));
  }
  return decoded;
}

json::object EncodeBase64Values(const StringMap& map) {
  json::object encoded(map.size());
  for (const auto& [key, bytes] : map) encoded[key] = EncodeBase64(bytes);
  return encoded;
}

}  // namespace

std::string ManifestHash(const ManifestPod& manifest, std::string_view node_name) {
  const JsonView metadata = JsonView(manifest.object)["metadata"];
  json::object spec = JsonView(manifest.object)["spec"].Members();
  spec.erase("nodeName");
  StripSpecDefaults(spec);
  json::value identity = json::object{{"node", node_name},
                                      {"namespace", manifest.ns},
                                      {"name", manifest.name},
                                      {"labels", metadata["labels"].Members()},
                                      {"annotations", ToJson(OwnAnnotations(metadata))}};
  identity.get_object()["spec"] = std::move(spec);
  return ContentHash(identity);
}

Result<PodPtr> MakeStaticPod(const ManifestPod& manifest, const StaticOrigin& from) {
  const JsonView metadata = JsonView(manifest.object)["metadata"];
  // A file and the URL may serve the same manifest, and removing one's pod must not hit the other's.
  const std::string scope = from.source == Source::kHttp ? from.node_name + "/http" : from.node_name;
  Pod pod{.name = manifest.name + "-" + Lower(from.node_name),
          .ns = manifest.ns,
          .source = from.source,
          .manifest_name = manifest.name,
          .origin = from.origin,
          .manifest_hash = ManifestHash(manifest, scope),
          .annotations = OwnAnnotations(metadata),
          .unsupported = manifest.lost_fields};
  if (const std::string_view fault = SyntaxFault(Syntax::kDnsSubdomain, pod.name); !fault.empty()) {
    return Error{fmt::format("with the node's name added it {}, got {}", fault, Quoted(pod.name)), Code::kInvalid};
  }
  pod.uid = PodUid(metadata["uid"] ? metadata["uid"].String() : pod.manifest_hash);
  pod.annotations.emplace(kConfigHash, pod.uid.value);
  MarkSource(pod, from.seen_at);
  json::value spec = JsonView(manifest.object)["spec"].Members();
  spec.get_object()["nodeName"] = from.node_name;
  if (from.source == Source::kFile) TolerateNoExecute(spec.get_object());
  return WithSpec(std::move(pod), metadata, spec);
}

PodPtr WithUid(const Pod& pod, PodUid uid) {
  auto copy = std::make_shared<Pod>(pod);
  copy->annotations.insert_or_assign(std::string(kConfigHash), uid.value);
  copy->uid = std::move(uid);
  return copy;
}

std::vector<std::string> LostFieldsOf(const Pod& pod) {
  if (pod.unsupported.empty()) return {};
  const Result<json::value> spec = ParseJson(pod.spec_json);
  const size_t refusals = spec ? FindGaps(*spec, pod.source).refusals.size() : 0;
  std::vector<std::string> lost = pod.unsupported;
  lost.resize(lost.size() - std::min(lost.size(), refusals));
  return lost;
}

PodPtr WithoutLostFields(PodPtr pod) {
  const auto lost = std::ssize(LostFieldsOf(*pod));
  if (lost == 0) return pod;
  auto copy = std::make_shared<Pod>(*pod);
  copy->unsupported.erase(copy->unsupported.begin(), copy->unsupported.begin() + lost);
  return copy;
}

Result<PodPtr> DecodeApiPod(JsonView object, WallTime seen_at) {
  Result<Pod> pod = DecodeIdentity(object);
  if (!pod) return pod.error();
  pod->source = Source::kApi;
  MarkSource(*pod, seen_at);
  return WithSpec(std::move(*pod), object["metadata"], object["spec"]);
}

Result<DataPtr> DecodeDataObject(JsonView object, DataKind kind) {
  const JsonView metadata = object["metadata"];
  DataObject data{.kind = kind,
                  .ns = metadata["namespace"] ? metadata["namespace"].String() : "default",
                  .name = metadata["name"].String(),
                  .type = object["type"].String()};
  const bool secret = kind == DataKind::kSecret;
  Result<StringMap> bytes = DecodeBase64Values(object[secret ? "data" : "binaryData"]);
  if (!bytes) return bytes.error();
  data.data = object[secret ? "stringData" : "data"].Map();
  // Of a key in both data and stringData, merge() keeps the one that is there already.
  (secret ? data.data : data.binary_data).merge(*bytes);
  return std::make_shared<const DataObject>(std::move(data));
}

json::object EncodeDataObject(const DataObject& data) {
  const bool secret = data.kind == DataKind::kSecret;
  json::object object{{"apiVersion", "v1"},
                      {"kind", secret ? "Secret" : "ConfigMap"},
                      {"metadata", json::object{{"name", data.name}, {"namespace", data.ns}}},
                      {"data", secret ? EncodeBase64Values(data.data) : ToJson(data.data)}};
  if (!data.binary_data.empty()) object["binaryData"] = EncodeBase64Values(data.binary_data);
  if (!data.type.empty()) object["type"] = data.type;
  return object;
}

std::string EncodePod(const Pod& pod, const PodStatus* status) {
  return fmt::format(R"({{"apiVersion":"v1","kind":"Pod","metadata":{},"spec":{}{}{}}})", EncodeMetadata(pod),
                     pod.spec_json.empty() ? "{}" : std::string_view(pod.spec_json),
                     status != nullptr ? R"(,"status":)" : "", status != nullptr ? EncodeStatusOf(pod, *status) : "");
}

json::value EncodeRedactedPod(const Pod& pod, const PodStatus* status) {
  json::value value = EncodeAsValue(pod, status);
  Redact(value, schema::kPod);
  return value;
}

json::value StorePod(const Pod& pod) {
  json::object stored{{"source", Name(pod.source)},
                      {"manifestName", pod.manifest_name},
                      {"manifestHash", pod.manifest_hash},
                      {"origin", ValidUtf8(pod.origin)}};
  stored["pod"] = EncodeAsValue(pod, pod.api_status.get());
  if (const std::vector<std::string> lost = LostFieldsOf(pod); !lost.empty()) stored["lostFields"] = ToJson(lost);
  return stored;
}

Result<PodPtr> LoadPod(JsonView stored) {
  Result<Pod> pod = DecodeIdentity(stored["pod"]);
  if (!pod) return pod.error();
  for (const Source source : kSources) {
    if (Name(source) != stored["source"].Text()) continue;
    pod->source = source;
    if (pod->IsStatic()) pod->claims.reset();
    pod->manifest_name = stored["manifestName"].String();
    pod->manifest_hash = stored["manifestHash"].String();
    pod->origin = stored["origin"].String();
    pod->unsupported = stored["lostFields"].Strings();
    return WithSpec(std::move(*pod), stored["pod"]["metadata"], stored["pod"]["spec"]);
  }
  return Error{fmt::format("pod {} has no known source", Quoted(pod->name)), Code::kInvalid};
}

}  // namespace podloop
