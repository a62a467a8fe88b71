#pragma once

// What the machine is. These block, and are for start-up. `root` moves /proc, /sys and /etc for tests.

#include <string>

#include "api/node.h"
#include "api/settings.h"

namespace podloop {

// The machine's part of a Node's status.nodeInfo.
struct MachineInfo {
  std::string machine_id;
  std::string system_uuid;
  std::string kernel_version;
  std::string os_image;
  std::string architecture;  // Go's name, such as amd64.
  int64_t swap_bytes = 0;
};
MachineInfo ReadMachineInfo(const std::string& root = "");

// Everything but the addresses, which NodeAddresses fills in. Fails if more is reserved than the machine has.
Result<NodeFacts> ReadNodeFacts(const Settings& settings, const std::string& root = "");

}  // namespace podloop
