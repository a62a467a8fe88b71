#pragma once

#include <list>

#include "api/event.h"
#include "api/redaction.h"
#include "base/loop/loop.h"
#include "base/metrics.h"
#include "runtime/operation.h"
#include "runtime/runtime.h"

namespace podloop {

struct CallInFlight {
  Operation operation;  // Name(operation) is CRI's name for it.
  PodPtr pod;           // Null for the node's own calls.
  std::string target;   // The id, the image, or the name of what is being created; empty if the call has none.
  TimePoint since;
};

// Knows every runtime call that is under way and counts those that have ended. It must outlive them.
class CallTracker {
 public:
  CallTracker(Loop& loop, Recorder& recorder, Duration request_timeout)
      : loop_(loop), recorder_(recorder), request_timeout_(request_timeout) {}

  // Oldest first. The event stream is not listed.
  const std::list<CallInFlight>& InFlight() const { return in_flight_; }
  void WriteMetrics(MetricsWriter& writer) const;

 private:
  friend class TrackedRuntime;
  class Flight;
  struct Tally {
    Histogram durations;
    uint64_t errors = 0;
  };

  Loop& loop_;
  Recorder& recorder_;
  Duration request_timeout_;
  std::list<CallInFlight> in_flight_;
  std::map<Operation, Tally> by_operation_;
  std::map<std::string, Tally> sandboxes_by_handler_;
};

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
  struct Terms;
  Task<Result<cri::ContainerStatus>> Inspect(ContainerId id) const;
  static Task<std::string> RedactIn(TrackedRuntime view, ContainerId id, Redaction text);
  template <class T>
  static Task<T> Fly(CallTracker& tracker, PodPtr pod, Terms terms, Task<T> call);
  template <class T>
  Task<T> Track(Terms terms, Task<T> call) const;

  Runtime& inner_;
  CallTracker& tracker_;
  PodPtr pod_;
};

}  // namespace podloop
