#pragma once

#include "base/loop/async.h"
#include "runtime/cgroups/cgroups.h"
#include "runtime/runtime.h"
#include "runtime/spec/resources.h"

namespace podloop {

// Keeps kubepods and the QoS cgroups, and settles which driver is in use.
class NodeCgroups {
 public:
  NodeCgroups(Loop& loop, Runtime& runtime, CgroupTree& tree, const NodeFacts& node, const HostFacts& host)
      : loop_(loop), runtime_(runtime), tree_(tree), node_(node), host_(host), one_at_a_time_(loop, 1) {}

  // Both cost nothing once they have succeeded, until the driver is doubted. The tree's names are right only after
  // the first.
  Task<Status> LearnDriver();
  Task<Status> Ensure();
  // The cgroup that the pod's next sandbox or container belongs in. A sandbox keeps the driver that it began with.
  Task<Result<std::string>> ParentFor(PodPtr pod);

  // The burstable class gets the CPU shares that its pods request together.
  void CountRequestOf(const Pod& pod);
  void ForgetRequestOf(const PodUid& uid) { SetBurstableRequest(uid, 0); }

 private:
  void SetBurstableRequest(const PodUid& uid, int64_t millicores);
  Task<> UpdateBurstableShares();

  Loop& loop_;
  Runtime& runtime_;
  CgroupTree& tree_;
  const NodeFacts& node_;
  const HostFacts& host_;
  Semaphore one_at_a_time_;
  std::optional<CgroupDriver> ensured_for_;
  std::map<PodUid, int64_t> burstable_requests_;
  int64_t burstable_total_ = 0;
  TaskGroup update_;
};

}  // namespace podloop
