#pragma once

#include <memory>

#include "api/event.h"
#include "api/node.h"
#include "base/loop.h"
#include "runtime/host/cgroups.h"
#include "runtime/pod_host.h"
#include "runtime/runtime.h"
#include "runtime/runtime_health.h"

namespace podloop {

// Whether the pod's host paths and devices are there, or can be made. Changes nothing. The error names the field.
Task<Status> CheckHostPaths(Loop& loop, PodPtr pod);

// The real PodHost. All disk work runs off the loop, at most one job a pod, even when a caller has been cancelled.
class LinuxPodHost final : public PodHost {
 public:
  // It asks `runtime` for the cgroup driver, once, and tells `cgroups`.
  LinuxPodHost(Loop& loop, const Settings& settings, const NodeFacts& node, Runtime& runtime,
               const RuntimeHealth& health, CgroupTree& cgroups, Recorder& recorder);
  ~LinuxPodHost() override;

  Task<Status> Prepare(PodPtr pod, References& references) override;
  Task<Result<cri::SandboxConfig>> SandboxConfig(PodPtr pod, References& references, int attempt) override;
  Task<Result<cri::ContainerConfig>> ContainerConfig(PodPtr pod, References& references,
                                                     InstanceRequest request) override;
  Task<> LinkLog(PodPtr pod, Instance instance) override;
  Task<std::string> TerminationMessage(PodPtr pod, Instance instance) override;
  Task<> RemoveInstanceFiles(PodPtr pod, Instance instance) override;
  Task<Status> Release(PodUid uid) override;
  Task<Status> Remove(PodUid uid) override;
  Task<Result<std::vector<PodUid>>> ListPods() override;

  // Keeps `names` at the end of the pod's /etc/hosts: now, in place, and whenever the file is written again.
  // Costs nothing when they have not changed. Remove() forgets them, and so does an empty list.
  void SetLocalNames(const PodUid& uid, std::vector<HostAlias> names);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace podloop
