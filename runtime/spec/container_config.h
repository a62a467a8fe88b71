#pragma once

// From a container of the spec to what the runtime is asked to create. Pure.

#include "api/node.h"
#include "runtime/pod_host.h"
#include "runtime/spec/host_facts.h"
#include "runtime/spec/resolved.h"

namespace podloop {

// A place inside a volume that must be bound at `target` before the container is created.
struct SubPathMount {
  std::string volume;
  std::string volume_path;
  std::string sub_path;
  std::string target;
};

struct ContainerPlan {
  // Its mounts are the volumeMounts in order, then the hosts file if `hosts_file`. The termination message file is
  // added by whoever makes it.
  cri::ContainerConfig config;
  std::vector<SubPathMount> sub_paths;
  std::map<std::string, HostPathVolume> host_paths;  // By volume name: those that it mounts, with its claims'.
  bool hosts_file = false;
};

// `request.container` is not read. An error has the reason CreateContainerConfigError.
Result<ContainerPlan> PlanContainer(const Pod& pod, const Container& container, const InstanceRequest& request,
                                    const Resolved& resolved, const NodeFacts& node, const HostFacts& host);

// Sets the attempt in each place that names it.
void SetAttempt(cri::ContainerConfig& config, int attempt);

}  // namespace podloop
