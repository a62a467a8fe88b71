#pragma once

#include <map>
#include <memory>

#include "api/event.h"
#include "runtime/cgroups/node_cgroups.h"
#include "runtime/host/take_downs.h"
#include "runtime/host/volume_metrics.h"
#include "runtime/volumes/volumes.h"

namespace podloop {

// Makes a pod's cgroup, folders and volumes, and keeps the volumes current. What it remembers only saves work.
class SetUps {
 public:
  struct Parts {
    Loop& loop;
    const NodeFacts& node;
    std::shared_ptr<const HostFacts> host;
    const CgroupTree& cgroups;
    NodeCgroups& node_cgroups;
    PodJobs& jobs;
    VolumeDrivers& drivers;
    TakeDowns& take_downs;
    VolumeMetrics& volume_metrics;
    Recorder& recorder;
  };
  using BoundVolumes = std::map<std::string, BoundVolume, std::less<>>;  // By the pod's name for each.

  explicit SetUps(Parts parts) : parts_(std::move(parts)) {}

  Task<Status> Run(PodPtr pod, References& references);
  // Where the pod's claims are, and what drivers have set up for it.
  BoundVolumes BoundVolumesOf(const PodUid& uid) const;
  // The next Run makes again any emptyDir or volume of files that somebody has removed.
  void DoubtOwnVolumes(const Pod& pod);
  void Forget(const PodUid& uid) { pods_.erase(uid); }

 private:
  struct PodState {
    bool has_folders = false;                 // And its cgroup.
    std::map<std::string, uint64_t> volumes;  // Those that are set up, each with a fingerprint of what it was given.
    BoundVolumes claims;
  };

  Task<Result<VolumeWork>> PlanVolume(PodPtr pod, References& references, const Volume& volume);
  Task<Status> WriteVolumes(PodPtr pod, std::vector<VolumeWork> planned);
  Task<Status> SetUpThroughDrivers(PodPtr pod, std::vector<VolumeRequest> requests);
  Status NoteVolumes(const Pod& pod, const std::vector<VolumeWork>& works, const std::vector<Status>& results);

  Parts parts_;
  std::map<PodUid, PodState> pods_;
};

}  // namespace podloop
