#include "api/schema/defaults.h"

#include <algorithm>
#include <functional>

#include "api/image_name.h"
#include "api/pod_facts.h"
#include "api/schema/conform.h"
#include "api/schema/pod_spec_reader.h"

namespace podloop {
namespace {

// The objects of the list at `key`, or the one object there.
std::vector<std::reference_wrapper<json::object>> ObjectsAt(json::object& parent, std::string_view key) {
  std::vector<std::reference_wrapper<json::object>> objects;
  json::value* value = parent.if_contains(key);
  if (value == nullptr) return objects;
  for (json::value& one : value->is_array() ? std::span(value->get_array()) : std::span(value, 1)) {
    if (one.is_object()) objects.emplace_back(one.get_object());
  }
  return objects;
}

JsonView MemberOf(const json::object& object, std::string_view key) {
  const json::value* value = object.if_contains(key);
  return value != nullptr ? JsonView(*value) : JsonView();
}

json::object& EnsureObject(json::object& parent, std::string_view key) {
  json::value& value = parent[key];
  return value.is_object() ? value.get_object() : value.emplace_object();
}

void EraseIfEqual(json::object& object, std::string_view key, const json::value& value) {
  if (MemberOf(object, key).Value() == value) object.erase(key);
}

json::value DefaultPullPolicy(const json::object& container) {
  const Result<ImageName> name = ParseImageName(MemberOf(container, "image").Text());
  return name && name->tag == "latest" ? "Always" : "IfNotPresent";
}

void DefaultRequestsToLimits(json::object& resources) {
  const json::object limits = MemberOf(resources, "limits").Members();
  for (const auto& [name, amount] : limits) EnsureObject(resources, "requests").emplace(name, amount);
}

void DefaultContainer(json::object& container, JsonView pod) {
  container.emplace("imagePullPolicy", DefaultPullPolicy(container));
  DefaultRequestsToLimits(EnsureObject(container, "resources"));
  if (pod["spec"]["hostNetwork"].Bool()) {
    for (json::object& port : ObjectsAt(container, "ports")) {
      const int64_t number = MemberOf(port, "containerPort").Int();
      if (number != 0) port.emplace("hostPort", number);
    }
  }
  const std::string annotation = std::string(kAppArmorAnnotation) + MemberOf(container, "name").String();
  const json::value profile = ProfileOfAnnotation(pod["metadata"]["annotations"][annotation].Text());
  if (!profile.is_null() && profile != pod["spec"]["securityContext"]["appArmorProfile"].Value() &&
      pod["spec"]["os"]["name"].Text() != "windows") {
    EnsureObject(container, "securityContext").emplace("appArmorProfile", profile);
  }
}

// Pod-level resources start from what the containers ask for in all.
void DefaultPodResources(json::value& spec) {
  const JsonView given = JsonView(spec)["resources"];
  if (!given["limits"] && !given["requests"]) return;
  const PodSpec containers = ReadPodSpec(spec, "");
  json::object& resources = EnsureObject(spec.get_object(), "resources");
  for (const auto& [name, amount] : ContainerTotal(containers, &Resources::limits)) {
    if (name.starts_with("hugepages-") && !given["requests"][name]) {
      EnsureObject(resources, "limits").emplace(name, amount.String());
    }
  }
  if (!given["limits"]) return;
  for (const auto& [name, amount] : ContainerTotal(containers, &Resources::requests)) {
    if (name == "cpu" || name == "memory") EnsureObject(resources, "requests").emplace(name, amount.String());
  }
  DefaultRequestsToLimits(resources);
}

// As the API server does, turns matchLabelKeys into requirements on the pod's own label values.
void MergeLabelKeys(json::object& term, JsonView labels) {
  if (!term.contains("labelSelector")) return;
  json::object& selector = EnsureObject(term, "labelSelector");
  json::array expressions = MemberOf(selector, "matchExpressions").Items();
  std::set<std::string> present;
  for (const json::value& expression : expressions) present.insert(json::serialize(expression));
  for (const auto& [field, op] : {std::pair{"matchLabelKeys", "In"}, {"mismatchLabelKeys", "NotIn"}}) {
    for (const std::string& key : MemberOf(term, field).Strings()) {
      const json::object wanted{{"key", key}, {"operator", op}, {"values", ToJson(std::vector{labels[key].String()})}};
      if (labels[key] && !present.contains(json::serialize(wanted))) expressions.push_back(wanted);
    }
  }
  if (!expressions.empty()) selector["matchExpressions"] = std::move(expressions);
}

void DefaultSelectors(json::object& spec, JsonView labels) {
  for (json::object& constraint : ObjectsAt(spec, "topologySpreadConstraints")) MergeLabelKeys(constraint, labels);
  for (json::object& affinity : ObjectsAt(spec, "affinity")) {
    for (const char* side : {"podAffinity", "podAntiAffinity"}) {
      for (json::object& rules : ObjectsAt(affinity, side)) {
        for (json::object& term : ObjectsAt(rules, "requiredDuringSchedulingIgnoredDuringExecution")) {
          MergeLabelKeys(term, labels);
        }
        for (json::object& weighted : ObjectsAt(rules, "preferredDuringSchedulingIgnoredDuringExecution")) {
          for (json::object& term : ObjectsAt(weighted, "podAffinityTerm")) MergeLabelKeys(term, labels);
        }
      }
    }
  }
}

void StripSchemaDefaults(json::object& object, schema::Fields fields) {
  // For these, and unlike a selector or a volume kind, empty means the same as absent.
  constexpr std::string_view kWrappers[] = {"affinity",  "capabilities", "dnsConfig", "emptyDir",
                                            "lifecycle", "requests",     "resources", "securityContext"};
  for (const schema::Field& field : fields) {
    if (!object.contains(field.name)) continue;
    if (field.shape == schema::Shape::kObject) {
      for (json::object& child : ObjectsAt(object, field.name)) StripSchemaDefaults(child, field.Members());
    }
    if (field.fallback != nullptr) EraseIfEqual(object, field.name, DefaultOf(field));
    if (std::ranges::count(kWrappers, field.name) > 0) EraseIfEqual(object, field.name, json::object());
  }
}

void StripContainerDefaults(json::object& container, bool host_network) {
  EraseIfEqual(container, "imagePullPolicy", DefaultPullPolicy(container));
  json::object& resources = EnsureObject(container, "resources");
  json::object& requests = EnsureObject(resources, "requests");
  for (const auto& [name, amount] : MemberOf(resources, "limits").Members()) EraseIfEqual(requests, name, amount);
  if (!host_network) return;
  for (json::object& port : ObjectsAt(container, "ports")) port.erase("hostPort");
}

}  // namespace

json::value ProfileOfAnnotation(std::string_view value) {
  constexpr std::string_view kLocalhost = "localhost/";
  if (value == "runtime/default") return json::object{{"type", "RuntimeDefault"}};
  if (value == "unconfined") return json::object{{"type", "Unconfined"}};
  if (!value.starts_with(kLocalhost) || value == kLocalhost) return nullptr;
  return json::object{{"type", "Localhost"}, {"localhostProfile", value.substr(kLocalhost.size())}};
}

void ApplyPodDefaults(json::value& pod) {
  if (!JsonView(pod)["spec"]) return;
  json::value& spec_value = pod.get_object()["spec"];
  json::object& spec = spec_value.get_object();
  for (const char* list : {"initContainers", "containers"}) {
    for (json::object& container : ObjectsAt(spec, list)) DefaultContainer(container, pod);
  }
  for (json::object& volume : ObjectsAt(spec, "volumes")) {
    if (volume.size() == volume.count("name")) volume["emptyDir"] = json::object();
  }
  if (MemberOf(spec, "terminationGracePeriodSeconds").Int() < 0) spec["terminationGracePeriodSeconds"] = 1;
  const std::string account =
      MemberOf(spec, spec.contains("serviceAccountName") ? "serviceAccountName" : "serviceAccount").String();
  if (!account.empty()) {
    spec["serviceAccountName"] = account;
    spec["serviceAccount"] = account;
  }
  DefaultPodResources(spec_value);
  DefaultSelectors(spec, JsonView(pod)["metadata"]["labels"]);
}

void StripSpecDefaults(json::object& spec) {
  for (const char* list : {"initContainers", "containers"}) {
    for (json::object& container : ObjectsAt(spec, list)) {
      StripContainerDefaults(container, MemberOf(spec, "hostNetwork").Bool());
    }
  }
  spec.erase("serviceAccount");
  StripSchemaDefaults(spec, schema::kPodSpec);
}

}  // namespace podloop
