#pragma once

#include "api/redaction.h"
#include "runtime/call_tracker.h"
#include "runtime/runtime.h"

namespace podloop {

// One pod's view of the runtime, or the node's. Each call gets a deadline, which gives kTimeout, and is counted.
// Calls that change something, and reads that fail, go on the pod's timeline; execs with a timeout (probes) do not.
// Runtimes quote what they were given, so a pod's view takes its variables and Secrets out of what they say of a create
// or a start. An exec's result is left to its caller, who has Redact().
// Its tasks do not refer to it, so it may be a temporary.
class TrackedRuntime final : public Runtime {
 public:
  TrackedRuntime(Runtime& inner, CallTracker& tracker, PodPtr pod = nullptr)
      : inner_(inner), tracker_(tracker), pod_(std::move(pod)) {}

  Task<Result<cri::Version>> Version() override;
  Task<Result<cri::RuntimeStatus>> RuntimeStatus(bool verbose) override;
  Task<Result<CgroupDriver>> RuntimeConfig() override;
  Task<Status> UpdatePodCidr(std::string cidr) override;
  Task<Status> WatchEvents(std::function<void(PodUid, ContainerId)> on_event) override;
  Task<Result<SandboxId>> RunSandbox(cri::SandboxConfig config) override;
  Task<Status> StopSandbox(SandboxId id) override;
  Task<Status> RemoveSandbox(SandboxId id) override;
  Task<Result<cri::SandboxStatus>> SandboxStatus(SandboxId id, bool verbose) override;
  Task<Result<std::vector<cri::SandboxEntry>>> ListSandboxes(PodUid pod) override;
  Task<Result<ContainerId>> CreateContainer(SandboxId sandbox, cri::ContainerConfig config,
                                            cri::SandboxConfig sandbox_config) override;
  Task<Status> StartContainer(ContainerId id, cri::Caller caller = cri::Caller::kAgent) override;
  Task<Status> StopContainer(ContainerId id, Seconds grace) override;
  Task<Status> RemoveContainer(ContainerId id) override;
  Task<Result<cri::ContainerStatus>> ContainerStatus(ContainerId id, bool verbose) override;
  Task<Result<std::vector<cri::ContainerEntry>>> ListContainers(PodUid pod) override;
  Task<Status> UpdateContainer(ContainerId id, cri::LinuxResources resources) override;
  Task<Status> UpdateSandbox(SandboxId id, cri::LinuxResources overhead, cri::LinuxResources resources) override;
  Task<Status> ReopenLog(ContainerId id) override;
  Task<Result<cri::ExecOutput>> ExecSync(ContainerId id, std::vector<std::string> command, Seconds timeout) override;
  Task<Result<std::string>> OpenStream(cri::StreamRequest request) override;
  Task<Result<cri::ContainerStats>> Stats(ContainerId id) override;
  Task<Result<std::vector<cri::ContainerStats>>> ListStats(PodUid pod) override;
  Task<Result<cri::Image>> ImageStatus(std::string image) override;
  Task<Result<std::vector<cri::Image>>> ListImages() override;
  Task<Result<std::string>> PullImage(std::string image, std::optional<cri::Credentials> credentials,
                                      std::optional<cri::SandboxConfig> sandbox_config) override;
  Task<Status> RemoveImage(std::string image) override;
  Task<Result<cri::ImageFilesystem>> ImageFilesystem() override;

  // For a pod's view: text from or about one of its containers, without that container's variables and Secrets. It asks
  // the runtime only if the manifest does not spell them all out.
  Task<std::string> Redact(ContainerId id, Redaction text) const;
  // The environment that a container got. kUnimplemented if the runtime does not tell it.
  Task<Result<StringMap>> Variables(ContainerId id) const;

 private:
  Task<Result<cri::ContainerStatus>> Inspect(ContainerId id) const;
  static Task<std::string> RedactIn(TrackedRuntime view, ContainerId id, Redaction text);
  template <class T>
  Task<T> Track(CallTerms terms, Task<T> call) const;

  Runtime& inner_;
  CallTracker& tracker_;
  PodPtr pod_;
};

}  // namespace podloop
