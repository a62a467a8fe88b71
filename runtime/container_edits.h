#pragma once

#include "base/result.h"
#include "runtime/cri_types.h"

namespace podloop::cri {

// What allocators add to a container's configuration.
struct ContainerEdits {
  StringMap env;
  std::vector<Mount> mounts;
  std::vector<Device> devices;
  StringMap annotations;
  std::vector<std::string> cdi_devices;
  std::string cpus{};  // As in LinuxResources.
  std::string memory_nodes{};
  std::optional<IdRange> user_ids{};
  bool operator==(const ContainerEdits&) const = default;
};

// Fails if the runtime is known to ignore a part of them.
Status CheckEdits(const ContainerEdits& edits, const Version& runtime);
// Of two with one name or one path in the container, the configuration's own stays, or else the first.
void ApplyEdits(const ContainerEdits& edits, ContainerConfig& config);

}  // namespace podloop::cri
