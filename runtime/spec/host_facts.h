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
  std::vector<std::string> thermal_throttle_paths;
};

}  // namespace podloop
