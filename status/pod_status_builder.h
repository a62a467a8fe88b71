#pragma once

#include <map>
#include <set>
#include <span>

#include "status/pod_view.h"

namespace podloop {

struct StatusFacts {
  const Pod& pod;
  const ObservedPod& observed;
  std::string_view runtime_name;
  std::span<const std::string> host_ips{};
  // The containers that are due to start and cannot. An empty reason stands for the usual one.
  std::map<std::string, Waiting> held{};
  // Exited instances that are to be replaced, and so are not their container's end.
  std::set<ContainerId> superseded{};
  std::optional<PodEnd> end{};       // Only with this is the phase terminal.
  std::optional<Cause> held_back{};  // Names the pod's status while it has not ended.
  std::span<const std::string> last_pod_ips{};
  std::optional<Resources> last_resources{};
  std::optional<std::string> resize_error{};  // Set during a resize, and empty while that goes well.
  bool restarting_all = false;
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
