#include "runtime/cgroups/node_cgroups.h"

#include "api/pod_facts.h"
#include "api/size.h"
#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "runtime/cgroups/cgroup_control.h"

namespace podloop {
namespace {

int64_t MaxPids() {
  const auto text = ReadFile("/proc/sys/kernel/pid_max");
  return text ? ParseNumber<int64_t>(Trim(*text)).value_or(0) : 0;
}

Status EnsureNodeCgroups(const CgroupTree& tree, const CgroupLimits& limits) {
  if (const Status limited = EnsureCgroup(tree, tree.Kubepods(), limits); !limited) {
    // Some boards boot without the memory controller. Pods that set no memory limit can run there all the same.
    if (auto made = EnsureCgroup(tree, tree.Kubepods(), {.cpu_shares = limits.cpu_shares}); !made) return made;
    log::Warn("pods are not held to the node's allocatable resources: {}", limited.error().message);
  }
  const CgroupLimits least{.cpu_shares = CpuShares(0)};
  // One that is there has the shares of pods that already run.
  if (!PathExists(tree.Folder(tree.OfQos(Qos::kBurstable), "cpu"))) {
    if (auto made = EnsureCgroup(tree, tree.OfQos(Qos::kBurstable), least); !made) return made;
  }
  return EnsureCgroup(tree, tree.OfQos(Qos::kBestEffort), least);
}

}  // namespace

Task<Status> NodeCgroups::LearnDriver() {
  if (tree_.knows_driver() || !tree_.per_qos()) co_return Status();
  const auto permit = co_await one_at_a_time_.Acquire();
  if (tree_.knows_driver()) co_return Status();
  const auto driver = co_await runtime_.RuntimeConfig();
  if (!driver && !driver.Is(Code::kUnimplemented)) {
    co_return Error{"cannot ask the runtime for its cgroup driver: " + driver.error().message, driver.error().code};
  }
  tree_.SetDriver(driver ? *driver : host_.cgroups.driver);
  log::Debug("cgroups are v{}, with the {} driver", tree_.v2() ? 2 : 1,
             tree_.driver() == CgroupDriver::kSystemd ? "systemd" : "cgroupfs");
  co_return Status();
}

Task<Status> NodeCgroups::Ensure() {
  if (!tree_.per_qos()) co_return Status();
  if (Status learnt = co_await LearnDriver(); !learnt) co_return learnt;
  if (ensured_for_ == tree_.driver()) co_return Status();
  const auto permit = co_await one_at_a_time_.Acquire();
  if (ensured_for_ == tree_.driver()) co_return Status();
  Status made = co_await Offload(loop_, [tree = tree_, limits = KubepodsLimits(node_, host_, MaxPids())] {
    return EnsureNodeCgroups(tree, limits);
  });
  if (!made) co_return made;
  ensured_for_ = tree_.driver();
  if (burstable_total_ != 0 && update_.empty()) update_.Spawn(UpdateBurstableShares());
  co_return Status();
}

Task<Result<std::string>> NodeCgroups::ParentFor(PodPtr pod) {
  if (const Status learnt = co_await LearnDriver(); !learnt) co_return learnt.error();
  const Qos qos = QosOf(pod->spec);
  std::string cgroup = tree_.OfRunningPod(pod->uid, qos);
  if (!tree_.Former() || cgroup != tree_.OfPod(pod->uid, qos)) co_return cgroup;
  // The pod may have been prepared before the driver changed.
  Status made = co_await Ensure();
  if (made) {
    made = co_await Offload(loop_, [tree = tree_, cgroup, limits = PodCgroupLimits(*pod, host_)] {
      return EnsureCgroup(tree, cgroup, limits);
    });
  }
  if (!made) co_return made.error();
  co_return cgroup;
}

void NodeCgroups::CountRequestOf(const Pod& pod) {
  if (QosOf(pod.spec) == Qos::kBurstable) SetBurstableRequest(pod.uid, TotalSize(pod.spec).cpu_request);
}

void NodeCgroups::SetBurstableRequest(const PodUid& uid, int64_t millicores) {
  const int64_t change = millicores - std::exchange(burstable_requests_[uid], millicores);
  if (millicores == 0) burstable_requests_.erase(uid);
  burstable_total_ += change;
  if (change != 0 && ensured_for_ && update_.empty()) update_.Spawn(UpdateBurstableShares());
}

Task<> NodeCgroups::UpdateBurstableShares() {
  int64_t total = 0;
  do {
    // Pods come in bursts, above all when the agent starts.
    co_await Sleep(loop_, 200ms);
    total = burstable_total_;
    const Status updated = co_await Offload(loop_, [tree = tree_, total] {
      return EnsureCgroup(tree, tree.OfQos(Qos::kBurstable), {.cpu_shares = CpuShares(total)});
    });
    if (!updated) log::Warn("cannot set the CPU shares of burstable pods: {}", updated.error().message);
  } while (total != burstable_total_);
}

}  // namespace podloop
