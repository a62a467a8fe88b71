#pragma once

// Which NUMA nodes serve a container or a pod. Pure functions.
//
// The kubelet lists each resource's hints and intersects every combination of them. A combination is preferred only if
// all its hints are one set, so it is enough to try each set against every resource.

#include <optional>
#include <vector>

#include "agent/resources/pinning/topology.h"

namespace podloop::pinning {

// It counts for each set that has one of its nodes.
struct Supply {
  IdSet nodes;
  int64_t total = 0;
  int64_t free = 0;
  bool required = false;  // The pod has it already, so a set must reach it.
};

struct Need {
  int64_t amount = 0;
  std::vector<Supply> supplies;
};

// What one resource asks of a set of nodes. Memory has a need for each of its kinds.
struct Demand {
  std::vector<Need> needs;
  std::vector<IdSet> groups{};  // A set must be one of these, or touch none.
  bool by_socket = false;       // A wider set is as good, if it spans no more sockets.
};

struct NodeChoice {
  IdSet nodes;
  bool preferred = false;  // For every demand, no smaller set would do even on an idle machine.
};

bool Meets(const IdSet& nodes, const Demand& demand);

// The best set that meets all the demands: a preferred one, then the smallest, then with `closest` the one with the
// least distances, then the lowest. Where there are over 1000 sets of one size, only likely ones are tried.
std::optional<NodeChoice> ChooseNodes(const Topology& topology, const std::vector<Demand>& demands, bool closest);

}  // namespace podloop::pinning
