#pragma once

// Who holds which device, and its form in the kubelet's checkpoint file, which both agents read and write.

#include <optional>

#include "agent/plugins/devices/device_plugin.h"
#include "api/ids.h"

namespace podloop {

// One container's devices of one resource.
struct Assignment {
  std::string container;
  std::string resource;
  std::map<std::string, std::vector<int64_t>> devices;  // Id -> NUMA nodes.
  std::optional<std::string> grant{};                   // Nothing until Allocate has been answered.
  bool operator==(const Assignment&) const = default;

  DeviceIds Ids() const;
};
using Assignments = std::vector<Assignment>;

// What a resource's plugin said last.
struct KnownResource {
  DeviceIds healthy;
  bool wants_pre_start = false;
  bool operator==(const KnownResource&) const = default;
};

struct DeviceRecord {
  std::map<PodUid, Assignments> pods;  // None is empty.
  std::map<std::string, KnownResource, std::less<>> resources;
  std::string boot_id;  // In which the grants were given; empty if that is not known.
  bool operator==(const DeviceRecord&) const = default;
};

std::string EncodeDeviceRecord(const DeviceRecord& record);
Result<DeviceRecord> DecodeDeviceRecord(std::string_view text);

}  // namespace podloop
