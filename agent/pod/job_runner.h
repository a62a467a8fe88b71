#pragma once

#include "agent/pod/start_runner.h"

namespace podloop {

// Carries out one pod's jobs. It decides nothing.
class JobRunner {
 public:
  // `state` is the worker's own, so it is always current.
  JobRunner(const JobTools& tools, const NodeFacts& node, const PodState& state)
      : tools_(tools), node_(node), state_(state), starts_(tools, state) {}

  Task<input::JobEnded> Run(JobId id, Job job);
  // Drops what was kept for the length of a start.
  void Rest() { starts_.ForgetSandboxConfig(); }
  // Where probes and hooks reach the pod; empty for loopback.
  std::string ProbeAddress() const;

 private:
  Task<JobResult> Perform(job::Look job);
  Task<JobResult> Perform(job::Store job);
  Task<JobResult> Perform(job::SetUpVolumes job);
  Task<JobResult> Perform(job::Reserve job);
  Task<JobResult> Perform(job::Unreserve job);
  Task<JobResult> Perform(job::Configure job) { return starts_.Configure(std::move(job)); }
  Task<JobResult> Perform(job::RunPostStart job);
  Task<JobResult> Perform(job::KeepFiles job);
  Task<JobResult> Perform(job::RunSandbox job) { return starts_.RunSandbox(std::move(job)); }
  Task<JobResult> Perform(job::StartContainer job) { return starts_.StartContainer(std::move(job)); }
  Task<JobResult> Perform(job::StopSandboxes job);
  Task<JobResult> Perform(job::RemoveGarbage job);
  Task<JobResult> Perform(job::Resize job);
  Task<JobResult> Perform(job::RunPreStop job);
  Task<JobResult> Perform(job::StopContainer job);
  Task<JobResult> Perform(job::ReleaseVolumes job);
  Task<JobResult> Perform(job::RemoveFolders job);

  Task<Status> RunHook(std::string container, std::optional<Handler> Container::* hook, ContainerId id);
  TrackedRuntime runtime() const { return tools_.RuntimeOf(state_.pod); }
  References& references() const { return tools_.ReferencesOf(*state_.pod); }

  const JobTools& tools_;
  const NodeFacts& node_;
  const PodState& state_;
  StartRunner starts_;
};

}  // namespace podloop
