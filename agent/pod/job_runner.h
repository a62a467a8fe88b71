#pragma once

#include "agent/pod/pod_records.h"
#include "agent/pod/worker_metrics.h"
#include "agent/resources/allocators.h"
#include "base/loop/turnstile.h"
#include "probes/prober.h"
#include "runtime/groups/shim_groups.h"
#include "runtime/images/image_puller.h"
#include "runtime/pleg/pleg.h"
#include "runtime/pod_host.h"
#include "runtime/runtime_health.h"
#include "runtime/tracked_runtime.h"

namespace podloop {

// A start holds tens of kilobytes while the runtime works on it, and more at once make the runtime no faster.
struct StartTurnstiles {
  static constexpr size_t kWidth = 16;
  static constexpr Duration kPatience = 2s;
  explicit StartTurnstiles(Loop& loop) : sandboxes(loop, kWidth, kPatience), containers(loop, kWidth, kPatience) {}
  Turnstile sandboxes;
  Turnstile containers;
};

// What jobs act on.
struct JobTools {
  Loop& loop;
  Runtime& runtime;  // Untracked: each pod gets its own tracked view of it.
  const RuntimeHealth& runtime_health;
  CallTracker& calls;
  Pleg& pleg;
  ShimGroups& groups;
  StartTurnstiles& starts;
  ImagePuller& images;
  PodHost& host;
  Allocators& allocators;
  Prober& prober;
  PodRecords& records;
  Recorder& recorder;
  WorkerMetrics& metrics;
  // The configured sources, each with what answers its pods' references.
  std::map<Source, References*> sources;
  // Awaited for each exited instance before its files are removed.
  std::function<Task<>(PodPtr, Instance)> keep_evidence;
  // Awaited before a process is told to stop. It may be empty.
  std::function<Task<>(PodUid)> withdraw;
};

// Carries out one pod's jobs. It decides nothing.
class JobRunner {
 public:
  // `state` is the worker's own, so it is always current.
  JobRunner(const JobTools& tools, const NodeFacts& node, const PodState& state)
      : tools_(tools), node_(node), state_(state) {}

  Task<input::JobEnded> Run(JobId id, Job job);
  // Drops what was kept for the length of a start.
  void Rest() { sandbox_config_.reset(); }
  // Where probes and hooks reach the pod; empty for loopback.
  std::string ProbeAddress() const;

 private:
  Task<JobResult> Perform(job::Look job);
  Task<JobResult> Perform(job::Store job);
  Task<JobResult> Perform(job::SetUpVolumes job);
  Task<JobResult> Perform(job::Reserve job);
  Task<JobResult> Perform(job::Unreserve job);
  Task<JobResult> Perform(job::Configure job);
  Task<JobResult> Perform(job::RunPostStart job);
  Task<JobResult> Perform(job::KeepFiles job);
  Task<JobResult> Perform(job::RunSandbox job);
  Task<JobResult> Perform(job::StartContainer job);
  Task<JobResult> Perform(job::StopSandboxes job);
  Task<JobResult> Perform(job::RemoveGarbage job);
  Task<JobResult> Perform(job::Resize job);
  Task<JobResult> Perform(job::RunPreStop job);
  Task<JobResult> Perform(job::StopContainer job);
  Task<JobResult> Perform(job::ReleaseVolumes job);
  Task<JobResult> Perform(job::RemoveFolders job);

  Task<Status> LoadSandboxConfig(int life, int attempt);
  Task<Result<InstanceRequest>> GetImages(job::Configure job, job::Configs configs);
  Task<Result<cri::ContainerConfig>> ContainerConfig(job::Configure job, job::Configs& configs);
  Task<Status> RunHook(std::string container, std::optional<Handler> Container::* hook, ContainerId id);
  WorkerMetrics::Starts& StartsOf(const std::string& container) const;
  void CountStart(const std::string& container, const Status& outcome);
  TrackedRuntime runtime() const { return {tools_.runtime, tools_.calls, state_.pod}; }
  References& references() const { return *tools_.sources.at(state_.pod->source); }

  const JobTools& tools_;
  const NodeFacts& node_;
  const PodState& state_;
  std::shared_ptr<const cri::SandboxConfig> sandbox_config_;
};

}  // namespace podloop
