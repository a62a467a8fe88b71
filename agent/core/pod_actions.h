#pragma once

#include <set>

#include "agent/core/planner.h"
#include "agent/core/worker_context.h"

namespace podloop {

struct StopRequest {
  Instance instance;
  Seconds grace;
  std::string why;  // The text of the Killing event.
};

// Carries out one pod's plans: the CRI calls, the hooks and the events. It decides nothing.
// An Error's reason is what the pod shows.
class PodActions {
 public:
  // Both references are the worker's own members, so they are always current.
  PodActions(const WorkerContext& context, const PodPtr& pod, const ObservedPod& observed)
      : context_(context), pod_(pod), observed_(observed) {}

  Task<Status> Prepare();
  Task<Status> StartSandbox(int attempt);
  Task<Result<cri::Image>> EnsureImage(std::string container);
  Task<Result<ContainerId>> Create(StartAction start, cri::Image image);
  Task<Status> Start(std::string container, ContainerId id);
  Task<Status> RunPostStart(std::string container, ContainerId id);

  // Side by side, except that sidecars go last and in reverse.
  Task<Status> Stop(std::vector<StopRequest> requests);
  // Also one that is not ready holds its address and ports until it is stopped.
  std::vector<SandboxId> UnstoppedSandboxes() const;
  Task<Status> StopSandboxes(std::vector<SandboxId> ids);
  Task<Status> Remove(Garbage garbage);
  // Links the log of each instance that has started, and hands over the evidence of each that has exited.
  Task<> KeepFiles();

  // Drops what was kept for the length of one sync.
  void Rest();
  const std::string& activity() const { return activity_; }
  // Where probes and hooks reach the pod; empty for loopback.
  std::string ProbeAddress() const;
  TrackedRuntime runtime() const { return {context_.runtime, context_.calls, pod_}; }

 private:
  struct StopRound;
  // A name that the runtime holds for something that it does not list as this pod's.
  struct Conflict {
    TimePoint since;
    int next_attempt = 0;
  };

  References& references() const { return *context_.sources.at(pod_->source); }
  Task<Status> LoadSandboxConfig(int attempt);
  Task<> NoteConflict(std::string container, int attempt, std::string message);
  int AttemptPastConflicts(const std::string& container, int attempt) const;
  std::vector<std::string> Addresses() const;
  Task<Status> RunHook(std::string container, std::optional<Handler> Container::* hook, ContainerId id);
  Task<> StopInTurn(StopRequest request, StopRound& round);

  const WorkerContext& context_;
  const PodPtr& pod_;
  const ObservedPod& observed_;
  std::string activity_;
  std::unique_ptr<cri::SandboxConfig> sandbox_config_;
  std::map<std::string, Conflict> conflicts_;  // By container; the sandbox's name is empty.
  std::set<SandboxId> stopped_sandboxes_;
  std::set<ContainerId> told_to_stop_;  // Their preStop hooks have been started.
  std::set<ContainerId> linked_;
  std::set<ContainerId> evidence_kept_;
};

// `error`, as the pod is to show it, unless it already has a reason.
Error Because(std::string_view reason, Error error);

}  // namespace podloop
