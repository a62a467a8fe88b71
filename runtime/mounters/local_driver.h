#pragma once

#include "runtime/mounters/device_mounts.h"

namespace podloop {

// Serves claims on `local` volumes: a folder, the filesystem on a block device, or the device itself.
class LocalDriver final : public VolumeDriver {
 public:
  // `paths` must outlive it.
  LocalDriver(Loop& loop, const PathSettings& paths, RunProgram run)
      : loop_(loop), paths_(paths), tools_(loop, std::move(run)), devices_(loop, paths, tools_), jobs_(loop) {}

  bool Serves(const VolumeRequest& request) const override;
  Task<Result<BoundVolume>> SetUp(VolumeRequest request) override;
  Task<Status> TearDown(PodUid uid) override;

 private:
  Task<MountJobs::Place> SetUpRaw(VolumeRequest request, JobProgress& progress);
  Task<MountJobs::Place> SetUpFolder(VolumeRequest request, JobProgress& progress);
  Task<Status> Bind(const VolumeRequest& request, std::string source, std::string target, JobProgress& progress);
  Task<Status> Release(PodUid uid);

  Loop& loop_;
  const PathSettings& paths_;
  MountTools tools_;
  DeviceMounts devices_;
  MountJobs jobs_;
};

}  // namespace podloop
