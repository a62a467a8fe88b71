#pragma once

// Which devices a container gets. Pure functions.

#include "agent/plugins/devices/device_record.h"
#include "agent/resources/numa_devices.h"
#include "api/pod.h"

namespace podloop {

struct DeviceNeed {
  std::string container;
  std::string resource;
  size_t count = 0;
};

const Assignment* FindAssignment(const Assignments& held, std::string_view container, std::string_view resource);

// The devices of earlier init containers, which have ended when `need`'s starts, that no lasting container has taken.
DeviceIds ReusableDevices(const Pod& pod, const Assignments& held, const DeviceNeed& need);

// What there is to choose from. There are too few if `available` is smaller than `size`, and there is no choice if
// `included` is as large. `taken` are all that any pod holds.
DeviceWish WishFor(size_t count, const DeviceList& listed, const DeviceIds& taken, const DeviceIds& reusable);

bool HasNumaNodes(const DeviceList& listed);
// For the topology manager. `needs` are all of one resource. If a held device is unfit, the pod counts as having none.
UnitPool PoolFor(const std::vector<DeviceNeed>& needs, const DeviceList& listed, const DeviceIds& taken,
                 const Assignments& held);

// Of `preferred`, only what is available counts. The lowest ids make up the rest.
DeviceIds ChooseDevices(const DeviceWish& wish, const std::vector<std::string>& preferred);

}  // namespace podloop
