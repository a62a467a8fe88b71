#include "agent/plugins/devices/grant.h"

#include "agent/plugins/devices/device_plugin.pb.h"

namespace podloop {

Status ReadGrant(const std::string& grant, cri::ContainerEdits& edits) {
  constexpr size_t kLargestGrant = 1 << 20;
  if (grant.size() > kLargestGrant) return Error{"its answer is larger than 1 MiB", Code::kInvalid};
  deviceplugin::Grant read;
  if (!read.ParseFromString(grant)) return Error{"its answer cannot be decoded", Code::kInvalid};
  for (const auto& variable : read.env()) edits.env.emplace(variable.key(), variable.value());
  for (const auto& annotation : read.annotations()) edits.annotations.emplace(annotation.key(), annotation.value());
  for (const auto& mount : read.mounts()) {
    edits.mounts.push_back(
        {.container_path = mount.container_path(), .host_path = mount.host_path(), .read_only = mount.read_only()});
  }
  for (const auto& node : read.nodes()) {
    edits.devices.push_back({node.container_path(), node.host_path(), node.permissions()});
  }
  for (const auto& device : read.cdi_devices()) edits.cdi_devices.push_back(device.name());
  return {};
}

}  // namespace podloop
