#pragma once

#include "runtime/host/cgroups.h"
#include "runtime/host/host_facts.h"

namespace podloop {

// Reads /sys.
HostFacts GatherHostFacts(const Settings& settings, const CgroupTree& cgroups);

}  // namespace podloop
