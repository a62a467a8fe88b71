#pragma once

// Where the parts of an app's objects are. The templates take a JsonView or a Cursor.

#include "api/apps/app.h"

namespace podloop {

std::optional<WorkloadKind> WorkloadKindOf(JsonView object);
inline bool IsNamespaced(std::string_view kind) { return kind != "PriorityClass" && kind != "PersistentVolume"; }
// "Service shop/web", which is unique in an app.
std::string ObjectTitle(std::string_view kind, std::string_view ns, std::string_view name);
std::string ObjectTitle(JsonView object);

// For a workload other than a CronJob, its own spec.
template <class View>
View JobSpecOf(const View& workload) {
  return workload["kind"].Text() == "CronJob" ? workload["spec"]["jobTemplate"]["spec"] : workload["spec"];
}

// A Pod is its own.
template <class View>
View TemplateOf(const View& workload) {
  return workload["kind"].Text() == "Pod" ? workload : JobSpecOf(workload)["template"];
}

template <class View>
View StrategyOf(const View& workload) {
  return workload["spec"][workload["kind"].Text() == "Deployment" ? "strategy" : "updateStrategy"];
}

// The mapping at `key`, which is made unless it is there.
json::value& MappingAt(json::value& parent, std::string_view key);
json::value& MutableJobSpecOf(json::value& workload);
json::value& MutableTemplateOf(json::value& workload);

// A count, or a percentage of `total`.
int64_t ScaledCount(JsonView amount, int64_t total, bool round_up);
// How many of its pods run at once, apart from a rollout's surge.
int64_t PodsAtOnce(JsonView workload);
// `requirement` is one of a selector's matchExpressions.
bool MeetsRequirement(JsonView labels, JsonView requirement);
// Of the claim that a StatefulSet's claim template makes for its pod, counted from 0.
std::string TemplateClaimTitle(JsonView set, JsonView pattern, int64_t pod);
bool HasClaimTemplate(JsonView workload, std::string_view volume_name);

}  // namespace podloop
