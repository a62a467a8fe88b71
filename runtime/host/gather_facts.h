#pragma once

#include "runtime/cgroups/cgroups.h"
#include "runtime/spec/host_facts.h"

namespace podloop {

// Reads /sys.
HostFacts GatherHostFacts(const Settings& settings, const CgroupTree& cgroups);

}  // namespace podloop
