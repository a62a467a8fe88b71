#pragma once

// What a container has been given, in the terms of the pod-resources API and of its status.

#include <optional>
#include <string>
#include <vector>

#include "api/pod_status.h"

namespace podloop {

struct PluginDevice {
  std::string resource;
  std::string id;
  std::vector<int64_t> numa_nodes{};
  bool operator==(const PluginDevice&) const = default;
};

struct ClaimedDevice {
  std::string driver;
  std::string pool;
  std::string device;
  std::optional<std::string> share_id{};
  std::vector<std::string> cdi_devices{};
  bool operator==(const ClaimedDevice&) const = default;
};

struct HeldClaim {
  std::string name;
  std::string ns;
  std::vector<ClaimedDevice> devices;
  bool operator==(const HeldClaim&) const = default;
};

struct PinnedMemory {
  std::string type;  // memory, or hugepages-<size>.
  int64_t bytes = 0;
  std::vector<int64_t> numa_nodes;
  bool operator==(const PinnedMemory&) const = default;
};

struct Holdings {
  std::vector<PluginDevice> devices;
  std::vector<HeldClaim> claims;
  std::vector<ResourceStatus> health;  // The container's allocatedResourcesStatus.
  std::vector<int64_t> cpus{};         // Only those that it has to itself.
  std::vector<PinnedMemory> memory{};
};

}  // namespace podloop
