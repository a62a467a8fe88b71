#pragma once

#include <memory>

#include "api/event.h"
#include "api/node.h"
#include "base/loop/loop.h"
#include "runtime/cgroups/node_cgroups.h"
#include "runtime/host/hosts_files.h"
#include "runtime/host/pod_jobs.h"
#include "runtime/host/take_downs.h"
#include "runtime/host/volume_drivers.h"
#include "runtime/host/volume_metrics.h"
#include "runtime/pod_host.h"
#include "runtime/runtime.h"
#include "runtime/runtime_health.h"
#include "runtime/volumes/volumes.h"

namespace podloop {

// Whether the pod's host paths and devices are there, or can be made. Changes nothing. The error names the field.
Task<Status> CheckHostPaths(Loop& loop, PodPtr pod, const PathSettings& paths);

// The real PodHost. All disk work runs off the loop. A pod has at most one job and one read of a termination message
// under way, even when a caller has been cancelled.
class LinuxPodHost final : public PodHost {
 public:
  // It asks `runtime` for the cgroup driver, and tells `cgroups`.
  LinuxPodHost(Loop& loop, const Settings& settings, const NodeFacts& node, Runtime& runtime,
               const RuntimeHealth& health, CgroupTree& cgroups, Recorder& recorder);

  // Before the first pod. The first driver that serves a volume gets it. `driver` must outlive every task of this.
  void AddVolumeDriver(VolumeDriver& driver) { drivers_.Add(driver); }

  Task<Status> Prepare(PodPtr pod, References& references) override;
  Task<Result<cri::SandboxConfig>> SandboxConfig(PodPtr pod, References& references, int attempt) override;
  Task<Result<cri::ContainerConfig>> ContainerConfig(PodPtr pod, References& references,
                                                     InstanceRequest request) override;
  cri::LinuxResources ResourcesOf(const Pod& pod, const Container& container) const override;
  Task<Status> WidenCgroup(PodPtr pod) override;
  Task<Status> FitCgroup(PodPtr pod) override;
  Task<> LinkLog(PodPtr pod, Instance instance) override;
  Task<std::string> TerminationMessage(PodPtr pod, Instance instance) override;
  Task<> RemoveInstanceFiles(PodPtr pod, Instance instance) override;
  Task<Status> Release(PodUid uid) override;
  Task<Status> Remove(PodUid uid) override;
  Task<Result<std::vector<PodUid>>> ListPods() override;

  // Keeps `names` at the end of the pod's /etc/hosts: now, in place, and whenever the file is written again.
  // Costs nothing when they have not changed. Remove() forgets them.
  void SetLocalNames(const PodUid& uid, std::vector<HostAlias> names);
  // The machine's /etc/hosts has changed, of which a host-network pod has a copy.
  void FollowNodesHostsFile(PodPtr pod);
  void WriteMetrics(MetricsWriter& metrics) const;

 private:
  // Only what saves work. All of it can be rebuilt from the pod and the disk.
  struct PodState {
    bool has_folders = false;                 // And its cgroup.
    std::map<std::string, uint64_t> volumes;  // Those that are set up, each with a fingerprint of what it was given.
    std::map<std::string, BoundVolume, std::less<>> claims;  // And what drivers have set up.
    bool warned_of_dns = false;
  };

  using CgroupChange = Status (*)(const CgroupTree&, const std::string& cgroup, const CgroupLimits&);

  Task<Status> ChangeCgroup(PodPtr pod, CgroupChange change);
  void CountBurstableRequest(const Pod& pod);
  Task<Result<VolumeWork>> PlanVolume(PodPtr pod, References& references, const Volume& volume);
  Task<Status> WriteVolumes(PodPtr pod, std::vector<VolumeWork> planned);
  Task<Status> SetUpThroughDrivers(PodPtr pod, std::vector<VolumeRequest> requests);
  Status NoteVolumes(const Pod& pod, const std::vector<VolumeWork>& works, const std::vector<Status>& results);
  Task<Result<Resolved>> ResolveForContainer(PodPtr pod, References& references, const Container& container);
  void DoubtOwnVolumes(const Pod& pod);
  Task<Status> TakeDown(PodUid uid, bool with_files);

  Loop& loop_;
  const NodeFacts& node_;
  const RuntimeHealth& health_;
  const CgroupTree& cgroups_;
  Recorder& recorder_;
  std::shared_ptr<const HostFacts> host_;  // Shared with jobs, which may outlive this.
  NodeCgroups node_cgroups_;
  std::map<PodUid, PodState> pods_;
  VolumeMetrics volume_metrics_;
  VolumeDrivers drivers_;
  PodJobs jobs_;
  PodJobs message_reads_;  // Apart from `jobs_`, so that a hung volume does not hold up the news of an exit.
  HostsFiles hosts_files_;
  TakeDowns take_downs_;
};

}  // namespace podloop
