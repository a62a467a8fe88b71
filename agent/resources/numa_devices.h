#pragma once

// What the topology manager needs of the device plugins.

#include <map>
#include <set>
#include <string>
#include <vector>

#include "agent/resources/allocator.h"
#include "agent/resources/id_list.h"

namespace podloop {

// The CPUs, or the devices of one resource, as one pod sees them. Each unit has a number.
struct UnitPool {
  std::string resource;
  std::map<int, IdSet> nodes_of;           // The NUMA nodes of every unit, free or not.
  IdSet free;                              // Those that no pod has.
  std::map<std::string, size_t> wanted{};  // By container, as is the next.
  std::map<std::string, IdSet> given{};
  std::vector<std::string> device_ids{};  // By number.
};

// By container and resource, the ids to choose from. Without an entry, any will do.
using AllowedDevices = std::map<std::pair<std::string, std::string>, std::set<std::string>>;

class NumaDevices {
 public:
  virtual ~NumaDevices() = default;

  // Whether the pod asks for devices whose plugin tells their NUMA nodes, or has yet to list them.
  virtual bool MayPlace(const Pod& pod) const = 0;
  // Nothing if a plugin is away, which ReserveAmong then explains.
  virtual std::optional<std::vector<UnitPool>> PoolsFor(const Pod& pod) const = 0;
  // Allocator::Reserve. It fails, to be tried again, if other pods have taken the allowed devices meanwhile.
  virtual Task<Status> ReserveAmong(PodPtr pod, Occasion occasion, AllowedDevices allowed) = 0;
};

}  // namespace podloop
