#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/quantity.h"
#include "base/json.h"

namespace podloop {

struct Taint {
  std::string key;
  std::string value;
  std::string effect;
  bool operator==(const Taint&) const = default;
};

struct NodePressure {
  bool memory = false;
  bool disk = false;
  bool pids = false;
  bool operator==(const NodePressure&) const = default;
};

// An entry of a Node's status.addresses.
struct NodeAddress {
  std::string type;  // Such as InternalIP or Hostname.
  std::string address;
  bool IsIp() const { return type == "InternalIP" || type == "ExternalIP"; }
  bool operator==(const NodeAddress&) const = default;
};

// What a device plugin offers of one extended resource.
struct DeviceOffer {
  bool connected = false;  // The plugin is there, and has listed its devices.
  int64_t capacity = 0;
  int64_t healthy = 0;
  int64_t usable = 0;  // Healthy, or held by a pod.
  bool operator==(const DeviceOffer&) const = default;
};

// This node as its pods see it. `main` owns the one copy; the parts that learn something new write it here.
struct NodeFacts {
  std::string name;
  std::vector<std::string> ips;  // At most one a family, the primary first. Empty until the machine has one.
  // Where host-network pods are reached while the machine does not hold the first of `ips`. Otherwise empty.
  std::string stand_in_ip;
  // With --cloud-provider=external, the Node's addresses, which are the cloud controller's to set.
  std::optional<std::vector<NodeAddress>> cloud_addresses;
  std::string boot_id;
  ResourceList capacity;
  ResourceList allocatable;
  // Each resource that a device plugin has ever served here. For these, the two lists above say nothing.
  std::map<std::string, DeviceOffer, std::less<>> devices;
  // This root folder is new or the device record is lost, so extended resources on the Node are not to be believed.
  bool rebuilt = false;
  StringMap labels;           // In a cluster, the Node object's.
  std::vector<Taint> taints;  // Likewise.
  NodePressure pressure;
  bool shutting_down = false;
  bool apparmor_enabled = false;
};

// The addresses and names that a serving certificate must cover. Empty while the node has no IP address.
std::vector<std::string> ServingHosts(const NodeFacts& node);

// The machine's part of a Node's status.nodeInfo.
struct MachineInfo {
  std::string machine_id;
  std::string system_uuid;
  std::string kernel_version;
  std::string os_image;
  std::string architecture;  // Go's name, such as amd64.
  int64_t swap_bytes = 0;
};

}  // namespace podloop
