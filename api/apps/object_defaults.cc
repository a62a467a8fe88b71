#include "api/apps/object_defaults.h"

#include <algorithm>

#include "api/apps/helm_hooks.h"
#include "api/apps/object_parts.h"
#include "api/schema/annotations.h"
#include "api/schema/defaults.h"
#include "api/schema/pod_assembly.h"
#include "api/schema/pod_codec.h"
#include "base/text.h"

namespace podloop {
namespace {

void DefaultStrategy(json::value& spec, WorkloadKind kind) {
  json::value& strategy = MappingAt(spec, kind == WorkloadKind::kDeployment ? "strategy" : "updateStrategy");
  if (strategy.get_object().emplace("type", "RollingUpdate").first->value() != "RollingUpdate") return;
  json::object& rolling = MappingAt(strategy, "rollingUpdate").get_object();
  if (kind == WorkloadKind::kDeployment) {
    rolling.emplace("maxUnavailable", "25%");
    rolling.emplace("maxSurge", "25%");
  } else {
    rolling.emplace("maxUnavailable", 1);
    rolling.emplace(kind == WorkloadKind::kDaemonSet ? "maxSurge" : "partition", 0);
  }
}

void DefaultJobCounts(json::object& spec) {
  if (!spec.contains("parallelism")) spec.emplace("completions", 1);
  spec.emplace("parallelism", 1);
}

void DefaultService(json::value& service) {
  const std::string ranges =
      JsonView(service)["metadata"]["annotations"]["service.beta.kubernetes.io/load-balancer-source-ranges"].String();
  json::value& spec = MappingAt(service, "spec");
  json::object& members = spec.get_object();
  if (json::value* ports = members.if_contains("ports")) {
    for (json::value& port : ports->get_array()) port.get_object().emplace("targetPort", JsonView(port)["port"].Int());
  }
  if (!Trim(ranges).empty() && !members.contains("loadBalancerSourceRanges")) {
    const std::vector<std::string_view> parts = Split(ranges, ',');
    members["loadBalancerSourceRanges"] = ToJson(std::vector<std::string>(parts.begin(), parts.end()));
  }
  if (JsonView(spec)["sessionAffinity"].Text() == "ClientIP") {
    MappingAt(MappingAt(spec, "sessionAffinityConfig"), "clientIP").get_object().emplace("timeoutSeconds", 10800);
  } else {
    members.erase("sessionAffinityConfig");
  }
}

// A random name would make a new Job of each reading.
void DefaultGeneratedName(json::value& metadata) {
  const std::string prefix = JsonView(metadata)["generateName"].String();
  if (!prefix.empty()) metadata.get_object().emplace("name", prefix.substr(0, prefix.find_last_not_of("-.") + 1));
}

void EraseInjectedTokens(json::value& parent, std::string_view list) {
  json::value* items = parent.is_object() ? parent.get_object().if_contains(list) : nullptr;
  if (items == nullptr) return;
  json::array& all = items->get_array();
  const auto is_injected = [](JsonView item) { return item["name"].Text().starts_with("kube-api-access-"); };
  all.erase(std::remove_if(all.begin(), all.end(), is_injected), all.end());
  if (all.empty()) parent.get_object().erase(list);
}

// A Pod that was dumped from a cluster has the token volume that admission gave it there, after its own volumes.
void DropInjectedToken(json::value& spec) {
  EraseInjectedTokens(spec, "volumes");
  for (const char* list : {"initContainers", "containers"}) {
    if (json::value* containers = spec.get_object().if_contains(list)) {
      for (json::value& container : containers->get_array()) EraseInjectedTokens(container, "volumeMounts");
    }
  }
}

json::object PodMetadataOf(JsonView metadata) {
  StringMap annotations = OwnAnnotations(metadata);
  annotations.erase("kubectl.kubernetes.io/last-applied-configuration");
  json::object kept;
  if (metadata["labels"]) kept["labels"] = metadata["labels"].Value();
  if (!annotations.empty()) kept["annotations"] = ToJson(annotations);
  return kept;
}

json::object WorkloadMetadataOf(JsonView metadata) {
  json::object annotations;
  for (const std::string_view key : {kHookAnnotation, kHookWeightAnnotation, kRevertAnnotation}) {
    if (const JsonView value = metadata["annotations"][key]) annotations[key] = value.Value();
  }
  return annotations.empty() ? json::object() : json::object{{"annotations", std::move(annotations)}};
}

}  // namespace

void ApplyObjectDefaults(json::value& object) {
  if (!JsonView(object)["spec"]) return;
  if (JsonView(object)["kind"].Text() == "Service") return DefaultService(object);
  const std::optional<WorkloadKind> kind = WorkloadKindOf(object);
  if (!kind || !TemplateOf(JsonView(object))) return;
  DefaultGeneratedName(MappingAt(object, "metadata"));
  if (kind == WorkloadKind::kPod) {
    DropInjectedToken(MappingAt(object, "spec"));
  } else if (kind == WorkloadKind::kJob || kind == WorkloadKind::kCronJob) {
    DefaultJobCounts(MutableJobSpecOf(object).get_object());
  } else {
    DefaultStrategy(MappingAt(object, "spec"), *kind);
  }
  ApplyPodDefaults(MutableTemplateOf(object));
}

json::value StoredFormOf(json::value object) {
  const json::value given = JsonView(object)["metadata"].Value();
  const JsonView metadata = given;
  const std::string kind = JsonView(object)["kind"].String();
  if (kind == "Secret") {
    if (const Result<DataPtr> data = DecodeDataObject(object, DataKind::kSecret)) object = EncodeDataObject(**data);
  }
  json::object kept;
  if (kind == "Pod") {
    kept = PodMetadataOf(metadata);
  } else if (WorkloadKindOf(object)) {
    kept = WorkloadMetadataOf(metadata);
    json::value& pod = MutableTemplateOf(object);
    json::object of_pods = PodMetadataOf(JsonView(pod)["metadata"]);
    pod.get_object()["metadata"] = std::move(of_pods);
  }
  kept["name"] = metadata["name"].Text();
  if (IsNamespaced(kind)) kept["namespace"] = metadata["namespace"] ? metadata["namespace"].Text() : "default";
  object.get_object()["metadata"] = std::move(kept);
  return object;
}

}  // namespace podloop
