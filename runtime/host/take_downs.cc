#include "runtime/host/take_downs.h"

#include "base/files.h"
#include "base/loop/disk_reserve.h"
#include "runtime/cgroups/cgroup_control.h"
#include "runtime/host/pod_files.h"
#include "runtime/spec/pod_paths.h"
#include "runtime/volumes/tear_down.h"

namespace podloop {
namespace {

// With a driver's own limit, these stay below the 30 s that a caller waits.
constexpr Duration kLongestLook = 1s;
constexpr Duration kLongestLettingGo = 8s;

// Fails while anything of the pod still runs, and then its volumes must stay.
Status RemoveLastProcesses(const PodUid& uid, const CgroupTree& cgroups, const PathSettings& paths) {
  // Without a folder here, the cgroup may be that of another agent's pod.
  if (PathExists(PodFolder(paths, uid))) KillLostProcesses(cgroups, uid);
  return RemovePodCgroup(cgroups, uid);
}

// All that needs no driver.
Status RemoveOwnParts(const PodUid& uid, bool with_files, const std::string& log_folder, const CgroupTree& cgroups,
                      const PathSettings& paths) {
  if (auto stopped = RemoveLastProcesses(uid, cgroups, paths); !stopped) return stopped;
  const Status volumes = TearDownVolumes(uid, paths);
  const Status files = with_files ? RemovePodFiles(uid, log_folder, paths) : Status();
  // What has filled the disk may lie in a writable layer, which the runtime needs room to remove.
  SpendReserveIfFull(StateFolder(paths));
  return volumes ? files : volumes;
}

}  // namespace

// Under an earlier agent. A folder that does not answer may hold anything.
Task<bool> TakeDowns::UsedDriversEarlier(PodUid uid) {
  Task<bool> look = Offload(loop_, [uid, host = host_] { return HasDriversFolders(uid, host->paths); });
  const auto found = co_await WithTimeout(loop_, kLongestLook, std::move(look));
  co_return found.value_or(true);
}

bool TakeDowns::IsWanted(const PodUid& uid) const {
  const auto state = pods_.find(uid);
  return state != pods_.end() && state->second.wanted;
}

Task<Status> TakeDowns::TearDownThroughDrivers(PodUid uid, bool uses_drivers) {
  Task<Status> letting_go = jobs_.Run(uid, [uid, cgroups = cgroups_, host = host_] {
    const Status stopped = RemoveLastProcesses(uid, cgroups, host->paths);
    return stopped ? TearDownSubPaths(uid, host->paths) : stopped;
  });
  Status status;
  if (uses_drivers) {
    // The caller's own deadline would not say that a volume is still mounted, and the pod would finish.
    const auto outcome = co_await WithTimeout(loop_, kLongestLettingGo, std::move(letting_go));
    status = outcome.value_or(Error{"its folder or one of its mounts does not answer", Code::kTimeout});
    if (!status) status = WithReason(status.error(), Reason::kFailedUnmount);
  } else {
    status = co_await letting_go;
  }
  if (status) status = co_await drivers_.TearDown(uid);
  co_return status;
}

Task<Status> TakeDowns::Run(PodUid uid, bool with_files) {
  const auto old = pods_.extract(uid);
  const std::string log_folder = old ? old.mapped().log_folder : "";
  bool uses_drivers = old && old.mapped().uses_drivers;
  if (old && !with_files) pods_[uid] = {.log_folder = log_folder, .uses_drivers = uses_drivers};
  Status driven;
  if (!drivers_.empty()) {
    if (!uses_drivers) uses_drivers = co_await UsedDriversEarlier(uid);
    if (!IsWanted(uid)) driven = co_await TearDownThroughDrivers(uid, uses_drivers);
  }
  if (IsWanted(uid)) co_return Error{"the pod is wanted again"};
  // What follows would queue behind the same job.
  if (uses_drivers && jobs_.IsBusy(uid) && !driven) co_return driven;
  // A driver that is away does not keep the scratch space from being freed.
  auto finish = [uid, with_files, log_folder, driven, cgroups = cgroups_, host = host_] {
    const Status own = RemoveOwnParts(uid, with_files, log_folder, cgroups, host->paths);
    // A volume that is still mounted is the error to report, since it alone keeps the pod from finishing.
    if (!driven && driven.error().reason == Reason::kFailedUnmount) return driven;
    if (auto unpublished = CheckUnpublished(uid, host->paths); !unpublished) return unpublished;
    return driven ? own : driven;
  };
  using enum PodJobs::IfAbandoned;
  co_return co_await jobs_.Run(uid, std::move(finish), with_files ? kRun : kDrop);
}

}  // namespace podloop
