#pragma once

#include <memory>

#include "api/event.h"
#include "api/node.h"
#include "base/loop/loop.h"
#include "runtime/cgroups/node_cgroups.h"
#include "runtime/host/cri_configs.h"
#include "runtime/host/hosts_files.h"
#include "runtime/host/pod_jobs.h"
#include "runtime/host/set_ups.h"
#include "runtime/host/take_downs.h"
#include "runtime/host/volume_drivers.h"
#include "runtime/host/volume_metrics.h"
#include "runtime/pod_host.h"
#include "runtime/runtime.h"
#include "runtime/runtime_health.h"

namespace podloop {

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
  void FollowNodesHostsFile(PodPtr pod) { hosts_files_.FollowNodesFile(std::move(pod)); }
  void WriteMetrics(MetricsWriter& metrics) const;

 private:
  using CgroupChange = Status (*)(const CgroupTree&, const std::string& cgroup, const CgroupLimits&);

  Task<Status> ChangeCgroup(PodPtr pod, CgroupChange change);
  Task<Status> TakeDown(PodUid uid, bool with_files);

  Loop& loop_;
  const NodeFacts& node_;
  const CgroupTree& cgroups_;
  std::shared_ptr<const HostFacts> host_;  // Shared with jobs, which may outlive this.
  NodeCgroups node_cgroups_;
  VolumeMetrics volume_metrics_;
  VolumeDrivers drivers_;
  PodJobs jobs_;
  PodJobs message_reads_;  // Apart from `jobs_`, so that a hung volume does not hold up the news of an exit.
  HostsFiles hosts_files_;
  TakeDowns take_downs_;
  SetUps set_ups_;
  CriConfigs configs_;
};

}  // namespace podloop
