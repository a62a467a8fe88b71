#pragma once

// A pod's cgroup during a resize. Both functions block, and do nothing if there is no such cgroup.

#include "runtime/cgroups/cgroups.h"
#include "runtime/spec/resources.h"

namespace podloop {

// Raises the limits that are below `limits`, so that old and new containers both fit. It then fails if the pod uses
// too much memory for the limit to be lowered.
Status WidenCgroup(const CgroupTree& tree, const std::string& cgroup, const CgroupLimits& limits);
Status FitCgroup(const CgroupTree& tree, const std::string& cgroup, const CgroupLimits& limits);

}  // namespace podloop
