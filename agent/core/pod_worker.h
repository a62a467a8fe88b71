#pragma once

#include "agent/core/obstacles.h"
#include "agent/core/pod_actions.h"

namespace podloop {

// Does all the work for one pod, one step at a time: observe, publish, plan, act, and again until nothing is left.
//
//   kObserving -> kQueued -> kSyncing -> kStopping -> kFinished -> kRemoving -> destroyed
//
// A pod only moves forward, unless it is restarted on request or admitted after a refusal. The calls below only note
// what is wanted; any number of them during a sync cause one more.
class PodWorker {
 public:
  struct Hooks {
    // Whether an earlier static pod of the same name may still be running.
    std::function<bool(const PodWorker&)> is_queued;
    // The stage has changed or a restart has been taken up. The worker must not be destroyed inside this call.
    std::function<void(PodWorker&)> on_progress;
    // The time for its next sync has come.
    std::function<void(const PodUid&)> on_due;
  };

  PodWorker(const WorkerContext& context, const Hooks& hooks, PodPtr pod, std::optional<PodRecord> record);

  // Nothing happens before the first of these calls. With a verdict, the pod is refused.
  void Begin(std::optional<Verdict> refusal);
  void Sync();
  void Update(PodPtr pod);
  // Stops the pod and removes all that it leaves.
  void Remove();
  void Fail(Verdict verdict, std::optional<Seconds> grace);
  // Stops the containers, to run again once the node is no longer shutting down.
  void Pause(Seconds grace);
  void Restart(std::string why);
  // For a change of status that was made from outside.
  void Save();

  const PodPtr& pod() const { return pod_; }
  PodStage stage() const { return stage_; }
  bool has_begun() const { return !tasks_.empty() || removed_; }
  bool is_refused() const { return refusal_.has_value(); }
  bool is_removing() const { return memory_.removing; }
  bool is_removed() const { return removed_; }
  bool is_released() const { return released_ || refusal_; }
  bool is_stopped() const { return stopped_; }
  bool is_restart_pending() const { return restart_.has_value(); }
  bool has_history() const { return !observed_.instances.empty(); }
  bool IsEnding() const;
  bool IsCurrent(const ContainerId& id) const;
  PodView View() const;

 private:
  enum class Step { kDone, kAgain };

  Task<> Run();
  Task<Result<Step>> TakeStep();
  // Nothing is done on the strength of an old look. True if the step must begin again with a new one.
  bool MustLookFirst();
  Task<Status> Observe();
  void DropOutdatedRecord();

  void SyncProbes();
  void ApplyRestart();
  void ArmDeadline();

  void Enter(PodStage stage);
  // Ends whatever can be given up half-way: a pull, a hook, a wait for volumes or for a grace period.
  void Interrupt();
  Task<> UntilInterrupted(uint64_t seen);
  template <class T>
  Task<Outcome<T>> Interruptible(Task<T> task) {
    return Unless(context_.loop, UntilInterrupted(interruptions_at_step_), std::move(task));
  }

  // pod_worker_report.cc
  void Publish();
  TimePoint FirstSaveTime(const PodStatus& status) const;
  // Waits until the last Save is on disk.
  Task<> Flush();
  void Report(std::string_view who, const Error& error);

  // pod_worker_sync.cc
  Task<Result<Step>> Converge(Plan plan);
  Result<Step> Acted(const Status& outcome);
  WorkerMetrics::Starts& StartsOf(const std::string& container) const;
  void NoteWaits(const Plan& plan);
  const StartAction* NextStart(const Plan& plan) const;
  Task<Result<Step>> ReplaceSandbox(int attempt);
  Task<Result<Step>> StopAsPlanned(std::vector<StopAction> stops);
  Task<Status> StartContainer(StartAction start);
  Task<Result<Step>> Tidy(Garbage garbage);

  // pod_worker_end.cc
  Task<Result<Step>> End();
  Task<Result<Step>> StopEverything();
  Seconds EndingGrace(const Instance* instance) const;
  void HurryEnd();
  Task<Result<Step>> Stop(std::vector<StopRequest> requests);

  const WorkerContext& context_;
  const Hooks& hooks_;
  PodPtr pod_;
  PodMemory memory_;
  ObservedPod observed_;
  std::unique_ptr<const PodStatus> earlier_status_;  // From before this agent started, until the first is published.
  Obstacles obstacles_;
  PodActions actions_;
  PodStage stage_ = PodStage::kObserving;
  TimePoint seen_at_;
  TimePoint last_sandbox_at_;
  ContainerId failed_post_start_;

  std::optional<Verdict> refusal_;
  std::optional<std::string> restart_;
  std::optional<Seconds> grace_override_;
  std::optional<TimePoint> stop_deadline_;
  bool restart_is_recalled_ = false;  // It comes from the record, which may turn out to be old.
  bool unchecked_record_ = false;     // The record has not yet been compared with the runtime.
  bool paused_ = false;

  // The steps of its end. An earlier agent may have taken some, so they are not one state.
  bool over_ = false;      // It has run its course.
  bool stopped_ = false;   // It is ending and nothing of it runs any more.
  bool ended_ = false;     // Its terminal phase is published.
  bool released_ = false;  // Its volumes and cgroup are gone.
  bool removed_ = false;   // So is everything else.

  bool volumes_stale_ = true;
  bool blind_ = false;   // The last look failed.
  bool looked_ = false;  // The runtime was asked in this step.

  bool dirty_ = true;
  uint64_t interruptions_ = 0;
  uint64_t interruptions_at_step_ = 0;
  Condition bell_;
  Timer late_save_;
  Timer next_sync_;
  Timer deadline_;
  TaskGroup tasks_;
};

}  // namespace podloop
