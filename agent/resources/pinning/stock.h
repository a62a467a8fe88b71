#pragma once

#include <string>
#include <vector>

#include "agent/resources/pinning/topology.h"
#include "api/settings.h"

namespace podloop::pinning {

// What this machine can give to pinned containers, and by which rules.
struct Stock {
  Topology topology;
  PinningSettings options;
  bool pins_cpus = false;
  bool pins_memory = false;
  IdSet reserved_cpus{};
  IdSet cpus{};                   // The others.
  std::map<int, Bytes> memory{};  // By NUMA node, less what is reserved.
  std::vector<std::string> warnings{};

  bool aligns() const { return options.topology_policy != TopologyPolicy::kNone; }
};

Result<Stock> TakeStock(Topology topology, const Settings& settings, const NodeFacts& node);

}  // namespace podloop::pinning
