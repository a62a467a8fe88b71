#pragma once

#include "api/references.h"
#include "runtime/cri_types.h"

namespace podloop {

struct InstanceRequest {
  std::string container;
  int attempt = 0;  // The least that will do: it is raised past any log that is already there.
  cri::Image image;
  std::vector<std::string> pod_ips;
  ContainerId target;         // For an ephemeral container that names one.
  StringMap granted_env{};    // From allocators. Command, args and subPathExpr may refer to these; the pod's own win.
  StringMap volume_images{};  // The id of each image volume's image, by the volume's name.
};

// Everything that a pod needs on this machine outside the runtime: folders, volumes, cgroups and logs.
// Each step can be repeated. An Error's reason is the event or waiting reason that the pod shows.
class PodHost {
 public:
  virtual ~PodHost() = default;

  // Makes the cgroup, the folders and the volumes, or brings them up to date. Costs no I/O when nothing has changed.
  virtual Task<Status> Prepare(PodPtr pod, References& references) = 0;
  virtual Task<Result<cri::SandboxConfig>> SandboxConfig(PodPtr pod, References& references, int attempt) = 0;
  // Also makes what the instance mounts: the hosts file, sub-paths and the termination message file.
  virtual Task<Result<cri::ContainerConfig>> ContainerConfig(PodPtr pod, References& references,
                                                             InstanceRequest request) = 0;
  // For a resize: what the container's cgroup is to get.
  virtual cri::LinuxResources ResourcesOf(const Pod& pod, const Container& container) const = 0;
  // The pod's own cgroup, before and after its containers'. The first only raises limits. Both fail rather than limit
  // memory to what is in use. Prepare leaves the cgroup of a pod that may have been resized to these two.
  virtual Task<Status> WidenCgroup(PodPtr pod) = 0;
  virtual Task<Status> FitCgroup(PodPtr pod) = 0;
  // Links the log of an instance that has started.
  virtual Task<> LinkLog(PodPtr pod, Instance instance) = 0;
  // From the instance's file, or from its log under FallbackToLogsOnError.
  virtual Task<std::string> TerminationMessage(PodPtr pod, Instance instance) = 0;
  // Its logs, its link and its termination message file.
  virtual Task<> RemoveInstanceFiles(PodPtr pod, Instance instance) = 0;

  // For a pod that has stopped for good: removes its cgroup and its volumes. Logs stay.
  virtual Task<Status> Release(PodUid uid) = 0;
  // Release, then its folder and its logs. Fails, naming the place, where it would cross a mount that is not ours.
  virtual Task<Status> Remove(PodUid uid) = 0;
  // The pods that have a folder, a log folder or a cgroup here.
  virtual Task<Result<std::vector<PodUid>>> ListPods() = 0;
};

}  // namespace podloop
