#pragma once

#include <functional>

#include "base/loop/task.h"
#include "base/result.h"
#include "runtime/cri_types.h"

namespace podloop {

// CRI v1. CriClient speaks it over gRPC, the tests' fake in process, and TrackedRuntime adds deadlines to either.
// Cancelling a task cancels the call, which the runtime may carry out all the same.
class Runtime {
 public:
  virtual ~Runtime() = default;

  virtual Task<Result<cri::Version>> Version() = 0;
  virtual Task<Result<cri::RuntimeStatus>> RuntimeStatus(bool verbose) = 0;
  virtual Task<Result<CgroupDriver>> RuntimeConfig() = 0;
  virtual Task<Status> UpdatePodCidr(std::string cidr) = 0;
  // Calls back with the pod of each event until the stream breaks; kUnimplemented if the runtime has none.
  virtual Task<Status> WatchEvents(std::function<void(PodUid, ContainerId)> on_event) = 0;

  // A name that is taken gives kAlreadyExists, with the runtime's message, here and in CreateContainer.
  virtual Task<Result<SandboxId>> RunSandbox(cri::SandboxConfig config) = 0;
  virtual Task<Status> StopSandbox(SandboxId id) = 0;
  virtual Task<Status> RemoveSandbox(SandboxId id) = 0;
  virtual Task<Result<cri::SandboxStatus>> SandboxStatus(SandboxId id, bool verbose) = 0;
  // An empty uid lists all, here and in ListContainers and ListStats.
  virtual Task<Result<std::vector<cri::SandboxEntry>>> ListSandboxes(PodUid pod) = 0;

  virtual Task<Result<ContainerId>> CreateContainer(SandboxId sandbox, cri::ContainerConfig config,
                                                    cri::SandboxConfig sandbox_config) = 0;
  // containerd kills a process that it has just begun if the caller has gone. A detached start has a caller of its
  // own, which outlasts both the task and the agent.
  virtual Task<Status> StartContainer(ContainerId id, cri::Caller caller = cri::Caller::kAgent) = 0;
  virtual Task<Status> StopContainer(ContainerId id, Seconds grace) = 0;
  virtual Task<Status> RemoveContainer(ContainerId id) = 0;
  virtual Task<Result<cri::ContainerStatus>> ContainerStatus(ContainerId id, bool verbose) = 0;
  virtual Task<Result<std::vector<cri::ContainerEntry>>> ListContainers(PodUid pod) = 0;
  // What is zero or empty stays as it is.
  virtual Task<Status> UpdateContainer(ContainerId id, cri::LinuxResources resources) = 0;
  // Only tells the runtime of a new size. kUnimplemented if it has no use for that.
  virtual Task<Status> UpdateSandbox(SandboxId id, cri::LinuxResources overhead, cri::LinuxResources resources) = 0;
  virtual Task<Status> ReopenLog(ContainerId id) = 0;
  // A timeout of 0 means none. The runtime's own expiry gives kTimeout.
  virtual Task<Result<cri::ExecOutput>> ExecSync(ContainerId id, std::vector<std::string> command, Seconds timeout) = 0;
  // The URL on the runtime's streaming server.
  virtual Task<Result<std::string>> OpenStream(cri::StreamRequest request) = 0;
  virtual Task<Result<cri::ContainerStats>> Stats(ContainerId id) = 0;
  virtual Task<Result<std::vector<cri::ContainerStats>>> ListStats(PodUid pod) = 0;

  // kNotFound if the image is absent.
  virtual Task<Result<cri::Image>> ImageStatus(std::string image) = 0;
  virtual Task<Result<std::vector<cri::Image>>> ListImages() = 0;
  virtual Task<Result<std::string>> PullImage(std::string image, std::optional<cri::Credentials> credentials,
                                              std::optional<cri::SandboxConfig> sandbox_config) = 0;
  virtual Task<Status> RemoveImage(std::string image) = 0;
  virtual Task<Result<cri::ImageFilesystem>> ImageFilesystem() = 0;
};

}  // namespace podloop
