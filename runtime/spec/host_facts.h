#pragma once

#include <string>
#include <vector>

#include "api/settings.h"

namespace podloop {

// The settings that shape a pod, and what the kernel offers. Neither changes while the agent runs.
struct HostFacts {
  PathSettings paths;
  CgroupSettings cgroups;
  PodDefaults defaults;
  ResourceList reserved;
  bool cgroup_v2 = false;
  bool swap_controller = false;
  int64_t swap_for_pods = 0;  // The machine's, in bytes, under LimitedSwap.
  bool static_cpu_policy = false;
  std::vector<std::string> thermal_throttle_paths;
};

}  // namespace podloop
