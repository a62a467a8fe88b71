#include "runtime/container_edits.h"

#include <functional>
#include <set>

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

void ApplyEdits(const ContainerEdits& edits, ContainerConfig& config) {
  AddUnlessTaken(edits.env, config.env, [](const auto& variable) { return variable.first; });
  AddUnlessTaken(edits.mounts, config.mounts, &Mount::container_path);
  AddUnlessTaken(edits.devices, config.devices, &Device::container_path);
  AddUnlessTaken(edits.cdi_devices, config.cdi_devices, std::identity());
  config.annotations.insert(edits.annotations.begin(), edits.annotations.end());
}

}  // namespace podloop::cri
