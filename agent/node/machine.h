#pragma once

// What the machine is. These block, and are for start-up. `root` moves /proc, /sys and /etc for tests.

#include <string>

#include "api/node.h"
#include "api/settings.h"

namespace podloop {

std::string HostName();
MachineInfo ReadMachineInfo(const std::string& root = "");

// Everything but the addresses, which NodeAddresses fills in. Fails if more is reserved than the machine has.
Result<NodeFacts> ReadNodeFacts(const Settings& settings, const std::string& root = "");

}  // namespace podloop
