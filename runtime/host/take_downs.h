#pragma once

#include <memory>

#include "runtime/cgroups/cgroups.h"
#include "runtime/host/pod_jobs.h"
#include "runtime/host/volume_drivers.h"
#include "runtime/spec/container_config.h"

namespace podloop {

// Frees what a stopped pod has on the machine: its last processes and its cgroup, then its volumes, then its files.
class TakeDowns {
 public:
  TakeDowns(Loop& loop, PodJobs& jobs, VolumeDrivers& drivers, const CgroupTree& cgroups,
            std::shared_ptr<const HostFacts> host)
      : loop_(loop), jobs_(jobs), drivers_(drivers), cgroups_(cgroups), host_(std::move(host)) {}

  // Calls off what is left of a take-down under way.
  void NoteWanted(const PodUid& uid) { pods_[uid].wanted = true; }
  bool IsWanted(const PodUid& uid) const;
  // These two save a look at the disk.
  void NoteDrivers(const PodUid& uid) { pods_[uid].uses_drivers = true; }
  void NoteLogFolder(const PodUid& uid, std::string folder) { pods_[uid].log_folder = std::move(folder); }

  Task<Status> Run(PodUid uid, bool with_files);

 private:
  struct Notes {
    std::string log_folder;
    bool uses_drivers = false;
    bool wanted = false;
  };

  Task<bool> UsedDriversEarlier(PodUid uid);
  Task<Status> TearDownThroughDrivers(PodUid uid, bool uses_drivers);

  Loop& loop_;
  PodJobs& jobs_;
  VolumeDrivers& drivers_;
  const CgroupTree& cgroups_;
  std::shared_ptr<const HostFacts> host_;
  std::map<PodUid, Notes> pods_;
};

}  // namespace podloop
