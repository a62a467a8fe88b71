#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "api/node.h"
#include "api/pod.h"
#include "api/reason.h"
#include "api/settings.h"
#include "runtime/runtime_health.h"

namespace podloop {

bool HasHostPorts(const Pod& pod);

// Decides whether a pod fits beside those already admitted, with the kubelet's reasons and texts. It keeps running
// totals, so a check costs the same however many pods there are.
class Admission {
 public:
  Admission(const NodeFacts& node, NodeSettings settings, const RuntimeHealth& runtime)
      : node_(node), settings_(std::move(settings)), runtime_(runtime) {}

  // The first reason to refuse `pod`, once the runtime has said what it supports. Neither `replacing` nor an earlier
  // version of `pod` counts against it. The message lacks the status's "Pod was rejected: " prefix.
  std::optional<Cause> Check(const Pod& pod, const PodUid& replacing = {}) const;
  // Whether its resources and host ports are free.
  bool HasRoomFor(const Pod& pod, const PodUid& replacing) const;
  // Why an admitted pod cannot have the CPU and memory that it now requests: kDeferred or kInfeasible.
  std::optional<Cause> CheckGrowth(const Pod& from, const Pod& to) const;
  // The lesser pods whose eviction would admit a critical `pod` that lacks only resources; empty if none would.
  std::vector<PodUid> Victims(const Pod& pod) const;

  // A pod that has its devices already is not judged on them: whoever was let in meanwhile has to wait.
  void TrustDeviceHolders(std::function<bool(const PodUid&)> holds) { holds_devices_ = std::move(holds); }
  // Otherwise a pod is let in to wait for a device plugin that is away.
  void RequireDevicePlugins() {
    awaits_device_plugins_ = false;
    holds_devices_ = nullptr;
  }

  // Adding a uid again replaces it; removing an unknown one does nothing.
  void Add(PodPtr pod);
  void Remove(const PodUid& uid);

 private:
  // By resource, "pods" included; CPU in millicores. Wide, so that sums of absurd requests cannot wrap.
  using Amounts = std::map<std::string, __int128, std::less<>>;
  using PortKey = std::pair<int, Protocol>;
  struct PortUse {
    PodUid pod;
    std::string ip;
  };

  static Amounts Demand(const Pod& pod);
  Amounts UnmetDemand(const Pod& pod) const;
  // Nothing if there is no telling.
  std::optional<int64_t> Supply(std::string_view resource) const;
  Amounts UsedWithout(const PodUid& one, const PodUid& other) const;
  Amounts Shortfall(const Amounts& demand, const Amounts& used) const;
  std::optional<Cause> CheckResources(const Pod& pod, const PodUid& replacing) const;
  std::optional<Cause> CheckPlace(const Pod& pod, const PodUid& replacing) const;
  bool PortsAreFree(const Pod& pod, const PodUid& replacing) const;

  const NodeFacts& node_;
  NodeSettings settings_;
  const RuntimeHealth& runtime_;
  bool awaits_device_plugins_ = true;
  std::function<bool(const PodUid&)> holds_devices_;
  std::map<PodUid, PodPtr> pods_;
  Amounts used_;
  std::multimap<PortKey, PortUse> ports_;
};

}  // namespace podloop
