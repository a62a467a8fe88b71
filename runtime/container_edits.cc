#include "runtime/container_edits.h"

#include <functional>
#include <set>

#include "runtime/abilities.h"

namespace podloop::cri {
namespace {

template <class Added, class Items, class Key>
void AddUnlessTaken(const Added& added, Items& items, Key key) {
  if (added.empty()) return;
  std::set<std::string> taken;
  for (const auto& item : items) taken.insert(std::invoke(key, item));
  for (const auto& item : added) {
    if (taken.insert(std::invoke(key, item)).second) items.push_back(item);
  }
}

}  // namespace

Status CheckEdits(const ContainerEdits& edits, const Version& runtime) {
  if (edits.cdi_devices.empty() || !IsContainerdBefore(runtime, 1, 7)) return {};
  return Error{
      "it is given CDI devices, which containerd 1.6 would leave out; use containerd 2, or 1.7 with enable_cdi",
      Code::kUnimplemented};
}

void ApplyEdits(const ContainerEdits& edits, ContainerConfig& config) {
  AddUnlessTaken(edits.env, config.env, [](const auto& variable) { return variable.first; });
  AddUnlessTaken(edits.mounts, config.mounts, &Mount::container_path);
  AddUnlessTaken(edits.devices, config.devices, &Device::container_path);
  AddUnlessTaken(edits.cdi_devices, config.cdi_devices, std::identity());
  config.annotations.insert(edits.annotations.begin(), edits.annotations.end());
  config.resources.cpus = edits.cpus;
  config.resources.memory_nodes = edits.memory_nodes;
  config.security.namespaces.user = edits.user_ids;
  for (Mount& mount : config.mounts) mount.id_mapping = edits.user_ids;
}

}  // namespace podloop::cri
