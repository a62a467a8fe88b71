#include "agent/resources/pod_needs.h"

#include <fmt/core.h>

#include <algorithm>

#include "agent/resources/placement.h"
#include "agent/resources/sysctls.h"
#include "api/pod_facts.h"
#include "base/text.h"
#include "runtime/abilities.h"

namespace podloop {
namespace {

std::optional<Cause> CheckPressure(const Pod& pod, const NodePressure& pressure) {
  if (pressure == NodePressure() || IsCritical(pod)) return std::nullopt;
  const bool memory_only = !pressure.disk && !pressure.pids;
  const Taint taint{.key = "node.kubernetes.io/memory-pressure", .effect = "NoSchedule"};
  if (memory_only && (QosOf(pod.spec) != Qos::kBestEffort || Tolerates(pod.spec, taint))) return std::nullopt;
  std::vector<std::string> conditions;
  if (pressure.memory) conditions.emplace_back("MemoryPressure");
  if (pressure.disk) conditions.emplace_back("DiskPressure");
  if (pressure.pids) conditions.emplace_back("PIDPressure");
  return Cause{Reason::kEvicted, fmt::format("The node had condition: [{}]. ", Join(conditions, " "))};
}

bool NeedsAppArmor(const PodSpec& spec) {
  return std::ranges::any_of(spec.containers, [&](const Container& container) {
    const auto& profile = container.security.apparmor ? container.security.apparmor : spec.security.apparmor;
    return profile && profile->type != SecurityProfile::Type::kUnconfined;
  });
}

std::optional<Cause> CheckFeatures(const Pod& pod, const NodeSettings& settings, const RuntimeHealth& runtime) {
  for (const Feature feature : FeaturesOf(pod.spec)) {
    if (!settings.disabled_features.contains(feature)) continue;
    return Cause{Reason::kUnsupportedField, fmt::format("it needs the feature gate {}, which is off", GateOf(feature))};
  }
  // A cluster's pod waits for its sandbox, as with the kubelet, since its controller would only send another.
  const Status able = pod.IsStatic() ? cri::CheckAbilities(pod, runtime, "") : Status();
  return able ? std::nullopt : std::optional(Cause{Reason::kUnsupportedField, able.error().message});
}

}  // namespace

std::optional<Cause> CheckNeeds(const Pod& pod, const NodeFacts& node, const NodeSettings& settings,
                                const RuntimeHealth& runtime) {
  if (node.shutting_down) return Cause{Reason::kNodeShutdown, "Pod was rejected as the node is shutting down."};
  if (auto refusal = CheckPressure(pod, node.pressure)) return refusal;
  if (const Status sysctls = CheckSysctls(pod.spec, settings.allowed_unsafe_sysctls); !sysctls) {
    return Cause{Reason::kSysctlForbidden, sysctls.error().message};
  }
  if (auto refusal = CheckFeatures(pod, settings, runtime)) return refusal;
  if (const auto os = pod.labels.find("kubernetes.io/os"); os != pod.labels.end() && os->second != "linux") {
    return Cause{Reason::kPodOSSelectorNodeLabelDoesNotMatch,
                 "Failed to admit pod as the `kubernetes.io/os` label doesn't match node label"};
  }
  if (!pod.spec.os.empty() && pod.spec.os != "linux") {
    return Cause{Reason::kPodOSNotSupported, "Failed to admit pod as the OS field doesn't match node OS"};
  }
  if (pod.spec.security.strict_supplemental_groups && !runtime.status.supplemental_groups_policy) {
    return Cause{Reason::kSupplementalGroupsPolicyNotSupported,
                 "SupplementalGroupsPolicy=Strict is not supported in this node"};
  }
  if (!node.apparmor_enabled && NeedsAppArmor(pod.spec)) {
    return Cause{Reason::kAppArmor, "Cannot enforce AppArmor: AppArmor is not enabled on the host"};
  }
  return std::nullopt;
}

}  // namespace podloop
