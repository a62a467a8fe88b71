#include "agent/cluster/pods/status_patch.h"

#include <algorithm>

namespace podloop {
namespace {

// In the stored order, which a patch does not promise to change.
std::vector<PodCondition> MergeConditions(const PodStatus& stored, const PodStatus& local) {
  std::vector<PodCondition> merged;
  for (const PodCondition& condition : stored.conditions) {
    if (const PodCondition* own = local.FindCondition(condition.type)) {
      merged.push_back(*own);
    } else if (!IsNodesCondition(condition.type)) {
      merged.push_back(condition);
    }
  }
  for (const PodCondition& condition : local.conditions) {
    if (stored.FindCondition(condition.type) == nullptr) merged.push_back(condition);
  }
  return merged;
}

// A field that a patch leaves out is kept; null removes it.
void NullIfAbsent(json::object& object, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) object.emplace(key, nullptr);
}

json::array ConditionsPatch(const PodStatus& stored, const PodStatus& wanted, json::value encoded) {
  json::array patch;
  if (!encoded.is_array()) encoded.emplace_array();
  for (json::value& condition : encoded.get_array()) {
    const std::string_view type = JsonView(condition)["type"].Text();
    const PodCondition* before = stored.FindCondition(type);
    if (!IsNodesCondition(type) && before != nullptr && *before == *wanted.FindCondition(type)) continue;
    NullIfAbsent(condition.get_object(), {"reason", "message"});
    patch.push_back(std::move(condition));
  }
  for (const PodCondition& condition : stored.conditions) {
    if (wanted.FindCondition(condition.type) != nullptr) continue;
    patch.push_back(json::object{{"type", condition.type}, {"$patch", "delete"}});
  }
  return patch;
}

// These lists merge by address, so an old address stays unless it is deleted by name.
void DeleteOldAddresses(json::value& list, const std::vector<std::string>& stored,
                        const std::vector<std::string>& wanted) {
  json::array* const entries = list.if_array();
  for (const std::string& address : stored) {
    if (entries == nullptr || std::ranges::count(wanted, address) != 0) continue;
    entries->push_back(json::object{{"ip", address}, {"$patch", "delete"}});
  }
}

}  // namespace

bool IsNodesCondition(std::string_view type) {
  return type == "PodScheduled" || type == "Initialized" || type == "PodReadyToStartContainers" ||
         type == "ContainersReady" || type == "Ready" || type == kResizePending || type == kResizeInProgress ||
         type == kAllContainersRestarting;
}

PodStatus MergeStatus(const PodStatus& stored, PodStatus local) {
  const bool ended = IsTerminal(local.phase);
  std::erase_if(local.conditions, [&](const PodCondition& condition) {
    return !IsNodesCondition(condition.type) && !(ended && condition.type == "DisruptionTarget");
  });
  local.observed_generation = std::max(local.observed_generation, stored.observed_generation);
  local.conditions = MergeConditions(stored, local);
  local.qos = stored.qos;
  if (stored.start_time != WallTime()) local.start_time = stored.start_time;
  if (IsTerminal(stored.phase)) {
    local.phase = stored.phase;
    local.reason = stored.reason;
    local.message = stored.message;
    for (PodCondition& condition : local.conditions) {
      if (condition.type == "Ready" || condition.type == "ContainersReady") condition.status = "False";
    }
  }
  return local;
}

json::object StatusPatch(const PodUid& uid, const PodStatus& stored, const PodStatus& wanted) {
  json::object status = EncodePodStatus(wanted);
  status.erase("qosClass");
  NullIfAbsent(status, {"reason", "message", "hostIP", "hostIPs", "podIP", "podIPs"});
  DeleteOldAddresses(status["hostIPs"], stored.host_ips, wanted.host_ips);
  DeleteOldAddresses(status["podIPs"], stored.pod_ips, wanted.pod_ips);
  status["conditions"] = ConditionsPatch(stored, wanted, std::move(status["conditions"]));
  // The uid cannot be changed, so the server refuses the patch if the name is now another pod's.
  json::object patch;
  patch["metadata"].emplace_object()["uid"] = uid.value;
  patch["status"] = std::move(status);
  return patch;
}

}  // namespace podloop
