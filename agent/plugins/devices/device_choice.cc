#include "agent/plugins/devices/device_choice.h"

#include <algorithm>

namespace podloop {

const Assignment* FindAssignment(const Assignments& held, std::string_view container, std::string_view resource) {
  for (const Assignment& assignment : held) {
    if (assignment.container == container && assignment.resource == resource) return &assignment;
  }
  return nullptr;
}

DeviceIds ReusableDevices(const Pod& pod, const Assignments& held, const DeviceNeed& need) {
  DeviceIds reusable;
  DeviceIds lasting;
  bool earlier = true;
  for (const Container& container : pod.spec.containers) {
    earlier &= container.name != need.container;
    const Assignment* assignment = FindAssignment(held, container.name, need.resource);
    if (assignment == nullptr) continue;
    if (container.role != ContainerRole::kInit) {
      lasting.merge(assignment->Ids());
    } else if (earlier) {
      reusable.merge(assignment->Ids());
    }
  }
  std::erase_if(reusable, [&](const std::string& id) { return lasting.contains(id); });
  return reusable;
}

DeviceWish WishFor(size_t count, const DeviceList& listed, const DeviceIds& taken, const DeviceIds& reusable) {
  DeviceWish wish{.size = count};
  for (const auto& [id, device] : listed) {
    if (!device.healthy) continue;
    const bool reused = reusable.contains(id) && wish.included.size() < count;
    if (reused) wish.included.insert(id);
    if (reused || !taken.contains(id)) wish.available.insert(wish.available.end(), id);
  }
  return wish;
}

bool HasNumaNodes(const DeviceList& listed) {
  return std::ranges::any_of(listed, [](const auto& device) { return !device.second.numa_nodes.empty(); });
}

UnitPool PoolFor(const std::vector<DeviceNeed>& needs, const DeviceList& listed, const DeviceIds& taken,
                 const Assignments& held) {
  UnitPool pool{needs.front().resource, {}, {}};
  std::map<std::string_view, int> healthy;
  for (const auto& [id, device] : listed) {
    const int unit = static_cast<int>(pool.device_ids.size());
    pool.device_ids.push_back(id);
    IdSet& nodes = pool.nodes_of[unit];
    for (const int64_t node : device.numa_nodes) nodes.insert(static_cast<int>(node));
    if (device.healthy) healthy[id] = unit;
    if (device.healthy && !taken.contains(id)) pool.free.insert(unit);
  }
  bool fit = true;
  for (const DeviceNeed& need : needs) {
    pool.wanted[need.container] = need.count;
    const Assignment* assignment = FindAssignment(held, need.container, need.resource);
    if (assignment == nullptr) continue;
    IdSet& units = pool.given[need.container];
    for (const auto& [id, nodes] : assignment->devices) {
      if (healthy.contains(id)) units.insert(healthy.at(id));
    }
    fit &= units.size() == need.count && assignment->devices.size() == need.count;
  }
  if (fit) return pool;
  for (auto& [container, units] : pool.given) pool.free.merge(units);
  pool.given.clear();
  return pool;
}

DeviceIds ChooseDevices(const DeviceWish& wish, const std::vector<std::string>& preferred) {
  DeviceIds chosen = wish.included;
  for (const std::string& id : preferred) {
    if (chosen.size() < wish.size && wish.available.contains(id)) chosen.insert(id);
  }
  for (auto id = wish.available.begin(); id != wish.available.end() && chosen.size() < wish.size; ++id) {
    chosen.insert(*id);
  }
  return chosen;
}

}  // namespace podloop
