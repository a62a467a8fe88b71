#include "runtime/cgroups/node_cgroups.h"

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
  if (knows_driver_ || !tree_.per_qos()) co_return Status();
  const auto permit = co_await one_at_a_time_.Acquire();
  if (knows_driver_) co_return Status();
  const auto driver = co_await runtime_.RuntimeConfig();
  if (!driver && !driver.Is(Code::kUnimplemented)) {
    co_return Error{"cannot ask the runtime for its cgroup driver: " + driver.error().message, driver.error().code};
  }
  if (driver) tree_.set_driver(*driver);
  knows_driver_ = true;
  log::Debug("cgroups are v{}, with the {} driver", tree_.v2() ? 2 : 1,
             tree_.driver() == CgroupDriver::kSystemd ? "systemd" : "cgroupfs");
  co_return Status();
}

Task<Status> NodeCgroups::Ensure() {
  if (ensured_ || !tree_.per_qos()) co_return Status();
  if (Status learnt = co_await LearnDriver(); !learnt) co_return learnt;
  const auto permit = co_await one_at_a_time_.Acquire();
  if (ensured_) co_return Status();
  Status made = co_await Offload(loop_, [tree = tree_, limits = KubepodsLimits(node_, host_, MaxPids())] {
    return EnsureNodeCgroups(tree, limits);
  });
  ensured_ = static_cast<bool>(made);
  co_return made;
}

void NodeCgroups::SetBurstableRequest(const PodUid& uid, int64_t millicores) {
  const int64_t change = millicores - std::exchange(burstable_requests_[uid], millicores);
  if (millicores == 0) burstable_requests_.erase(uid);
  burstable_total_ += change;
  if (change != 0 && ensured_ && update_.empty()) update_.Spawn(UpdateBurstableShares());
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
