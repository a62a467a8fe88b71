#pragma once

#include <map>
#include <set>
#include <span>

#include "api/observed.h"
#include "api/pod.h"

namespace podloop {

struct StatusFacts {
  const Pod& pod;
  const ObservedPod& observed;
  const PodHealth& health;
  std::string_view runtime_name;
  std::span<const std::string> host_ips{};
  // The containers that are due to start and cannot. An empty reason stands for the usual one.
  std::map<std::string, Waiting> held{};
  // Instances that are to be replaced: not ready while they run, and not the container's end once they have exited.
  std::set<ContainerId> superseded{};
  // Everything has stopped for good. Only then is the phase terminal.
  bool ended = false;
  // Set when the node refuses or ends the pod, or holds it back. With `ended` it makes the phase Failed.
  std::string reason{};
  std::string message{};
  const PodStatus* last = nullptr;
};

// The status as the kubelet spells it, less the times that StatusManager fills in.
PodStatus BuildPodStatus(const StatusFacts& facts);

// At most one address a family, the node's primary family first.
std::vector<std::string> PodAddresses(const Pod& pod, const ObservedSandbox& sandbox,
                                      std::span<const std::string> host_ips);

// What a container is taken to have ended with when the runtime has lost it.
inline constexpr int kLostExitCode = 137;
inline constexpr std::string_view kLostReason = "ContainerStatusUnknown";
inline constexpr std::string_view kLostMessage = "The container could not be located when the pod was terminated";

}  // namespace podloop
