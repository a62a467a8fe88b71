#pragma once

#include <map>
#include <string>

#include "agent/resources/id_list.h"
#include "api/quantity.h"

namespace podloop::pinning {

// By kind: memory, or hugepages-<size>.
using Bytes = std::map<std::string, int64_t>;

// A core and a last-level cache go by their lowest CPU.
struct CpuPlace {
  int core = 0;
  int cache = 0;
  int node = 0;
  int socket = 0;
};

struct NumaNode {
  Bytes memory;  // Its "memory" leaves out the huge pages.
  std::map<int, int> distances{};
};

struct Topology {
  std::map<int, CpuPlace> cpus;  // Those that containers can run on.
  std::map<int, NumaNode> nodes;

  IdSet AllCpus() const;
  IdSet NodesWithMemory() const;
  // The CPUs of each core, cache, node or socket.
  std::map<int, IdSet> CpusBy(int CpuPlace::* level) const;
  size_t ThreadsPerCore() const;
};

// `sys` is where sysfs is mounted. A kernel without NUMA has one node, whose memory is that of `capacity`.
Result<Topology> ReadTopology(const std::string& sys, const ResourceList& capacity);

// The memory and huge pages of a list of resources.
Bytes MemoryIn(const ResourceList& resources);
// The same for a node's capacity, whose "memory" includes the huge pages.
Bytes MemoryOfCapacity(const ResourceList& capacity);

}  // namespace podloop::pinning
