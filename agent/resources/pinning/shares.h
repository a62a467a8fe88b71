#pragma once

// Who has which CPUs and memory, and the forms in which podloop and the kubelet store that.

#include <vector>

#include "agent/resources/pinning/topology.h"
#include "api/ids.h"
#include "base/json.h"

namespace podloop::pinning {

struct Share {
  std::string container;
  bool is_init = false;  // It has ended when the later ones start.
  IdSet cpus{};
  IdSet memory_nodes{};
  Bytes memory{};
  bool operator==(const Share&) const = default;

  bool empty() const { return cpus.empty() && memory_nodes.empty(); }
};
using Shares = std::vector<Share>;  // In the order in which the containers start.
using SharesByPod = std::map<PodUid, Shares>;

const Share* FindShare(const Shares& shares, std::string_view container);
IdSet CpusOf(const Shares& shares);

struct ShareRecord {
  // Running containers may have been confined to some CPUs, or to some NUMA nodes' memory.
  bool cpus_confined = false;
  bool memory_confined = false;
  SharesByPod pods{};  // None is empty.
  bool operator==(const ShareRecord&) const = default;

  void DropCpus();
  void DropMemory();
};

json::value EncodeShares(const ShareRecord& record);
Result<ShareRecord> DecodeShares(JsonView stored);

// Each puts what the kubelet's file says in the place of that half of `record`, or fails and leaves it as it is.
Status TakeKubeletsCpus(std::string_view text, ShareRecord& record);
Status TakeKubeletsMemory(std::string_view text, ShareRecord& record);

}  // namespace podloop::pinning
