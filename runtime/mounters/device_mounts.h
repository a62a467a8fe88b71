#pragma once

#include <set>

#include "api/settings.h"
#include "runtime/mounters/mount_jobs.h"
#include "runtime/mounters/mount_tools.h"

namespace podloop {

// Where a pod has its local volumes bound, each under its PersistentVolume's name.
std::string LocalVolumesFolder(const PathSettings& paths, const PodUid& uid);

// The node's one mount of each local volume's device, which pods bind. The mount table alone says who uses one, so it
// makes no difference which agent made it.
class DeviceMounts {
 public:
  struct Unlock {
    std::string name;
    void operator()(DeviceMounts* mounts) const;
  };
  // Keeps other work on one volume out.
  using Lock = std::unique_ptr<DeviceMounts, Unlock>;

  // `paths` and `tools` must outlive it, and it must outlive its locks.
  DeviceMounts(Loop& loop, const PathSettings& paths, MountTools& tools);

  Task<Lock> Acquire(std::string name);
  // Under the volume's lock, which is to be held until the pod has bound the folder that this returns.
  Task<Result<std::string>> Mount(const PersistentVolume& volume, bool read_only, JobProgress& progress);
  // Unmounts the devices that no pod has bound. It waits only for those of `awaited`, and tries again after a failure.
  Task<> ReleaseUnused(std::vector<std::string> awaited);
  // Blocks.
  static bool IsBoundByAPod(const PathSettings& paths, const std::string& name);

 private:
  Task<> Release(std::string name);

  Loop& loop_;
  const PathSettings& paths_;
  MountTools& tools_;
  std::set<std::string> locked_;
  Condition unlocked_;
  Timer retry_;
  TaskGroup tasks_;
};

}  // namespace podloop
