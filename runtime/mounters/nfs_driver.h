#pragma once

#include "api/settings.h"
#include "runtime/mounters/mount_jobs.h"
#include "runtime/mounters/mount_tools.h"

namespace podloop {

// Mounts `nfs` volumes and claims in the pod's folder, where the kubelet does. The mount point is the only record.
class NfsDriver final : public VolumeDriver {
 public:
  // `paths` must outlive it.
  NfsDriver(Loop& loop, const PathSettings& paths, RunProgram run)
      : loop_(loop), paths_(paths), tools_(loop, std::move(run)), jobs_(loop) {}

  bool Serves(const VolumeRequest& request) const override;
  Task<Result<BoundVolume>> SetUp(VolumeRequest request) override;
  Task<Status> TearDown(PodUid uid) override;

 private:
  std::string FolderOf(const PodUid& uid) const;
  Task<MountJobs::Place> Mount(std::string source, std::vector<std::string> options, std::string target,
                               JobProgress& progress);
  Task<Status> UnmountAll(std::string folder);

  Loop& loop_;
  const PathSettings& paths_;
  MountTools tools_;
  MountJobs jobs_;
};

// server:/path, as the mount program takes it.
Result<std::string> NfsSource(const NfsVolume& volume);

}  // namespace podloop
