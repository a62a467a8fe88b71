#pragma once

#include "agent/pod/job_runner.h"
#include "agent/pod/next.h"
#include "probes/probe_manager.h"
#include "runtime/runtime_monitor.h"
#include "status/status_manager.h"

namespace podloop {

// Feeds one pod's lifecycle and carries out its effects. An input changes the state at once; all that follows from
// it is done from the loop, so no caller is ever called back.
class PodWorker {
 public:
  // What the workers of a node share.
  struct Surroundings {
    JobTools tools;
    const NodeFacts& node;
    SyncSettings settings;
    RuntimeMonitor& monitor;
    ProbeManager& probes;
    StatusManager& status;
    std::function<Admittance(const PodUid&)> admittance;
    // After each batch of effects. The worker must not be destroyed inside this call.
    std::function<void(const PodUid&)> on_progress;
    // The time for its next sync has come.
    std::function<void(const PodUid&)> on_due;
    // The cluster's pods are those that were stored for offline autonomy.
    std::function<bool()> runs_local_copy;
    bool draining = false;
  };

  PodWorker(const Surroundings& around, PodPtr pod, std::optional<StoredPod> stored);

  // No effect is carried out before this call.
  void Begin();
  void Take(Input input);
  const PodState& state() const { return state_; }
  // Whether the status and the record have caught up with the state.
  bool is_committed() const { return !commit_.due(); }
  // Whether the instance runs and is to go on running.
  bool IsCurrent(const ContainerId& id) const;
  PodView View() const;

 private:
  void Commit();
  void SyncProbes();
  bool Publish();
  void Save(bool status_changed);
  void CarryOut(Effect effect);
  Task<> RunJob(JobId id, Job job);

  const Surroundings& around_;
  PodState state_;
  JobRunner runner_;
  std::vector<Effect> effects_;
  std::unique_ptr<const PodRecord> record_before_;   // As of the last commit, while another is due.
  std::unique_ptr<const PodStatus> earlier_status_;  // From before this agent started, until the first is given.
  bool begun_ = false;
  bool has_record_;
  TimePoint seen_at_;
  std::optional<TimePoint> busy_since_;
  Timer commit_;
  Timer wake_;
  std::map<JobId, TaskGroup> jobs_;
};

}  // namespace podloop
