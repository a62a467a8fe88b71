#include "agent/pod/job_ends.h"

#include "agent/pod/resize.h"
#include "agent/pod/stops.h"
#include "base/text.h"

namespace podloop {
namespace {

// Longer than any call that could still be making the holder of a name.
constexpr Duration kAbandonedName = 5min;
constexpr Duration kSandboxPause = 1s;

bool IsRefusal(Reason reason) {
  return reason == Reason::kUnexpectedAdmissionError || reason == Reason::kTopologyAffinityError ||
         reason == Reason::kSmtAlignmentError;
}

class JobEnd {
 public:
  JobEnd(Transition& step, const input::JobEnded& ended)
      : step_(step), state_(step.state), ended_(ended), status_(ended.result.status), now_(step.facts.now) {}

  std::optional<Stage> next_stage;

  void operator()(const job::Look& /*job*/) { Settle({Concern::kLook}, Reason::kFailedSync); }

  // A full disk must not keep a pod from ending, so a failure changes nothing.
  void operator()(const job::Store& /*job*/) { next_stage = stage::Ended{std::get<stage::Stopped>(state_.stage).end}; }

  void operator()(const job::SetUpVolumes& /*job*/) {
    Preparations& preparations = state_.preparations;
    preparations.volumes_ready = Settle({Concern::kVolumes}, Reason::kFailedMount);
    // Spread by uid, so that the pods of a node do not all refresh at once.
    const Duration period = step_.facts.settings.sync_frequency;
    const Duration spread = period / 2 / 1024 * static_cast<int>(Fingerprint(state_.pod->uid.value) % 1024);
    preparations.volumes_due = std::min(preparations.volumes_due, status_ ? now_ + period + spread : now_);
  }

  void operator()(const job::Reserve& job) {
    if (!status_ && IsRefusal(status_.error().reason)) return Refuse(status_.error());
    if (!Settle({Concern::kReserve}, Reason::kFailedAllocateDevices)) return;
    state_.preparations.reserved_for = job.for_new_sandbox ? ReservedFor::kNextSandbox : ReservedFor::kLiveSandbox;
  }

  void operator()(const job::Unreserve& /*job*/) { Settle({Concern::kUnreserve}, Reason::kFailedSync); }

  void operator()(const job::Configure& job) {
    if (!status_) return step_.Fail(ConcernOf(job.container), status_.error());
    state_.preparations.configured[job.container] = {job, std::get<job::Configs>(ended_.result.yield)};
  }

  void operator()(const job::RunPostStart& job) {
    Instance& instance = *FindById(state_.seen.instances, job.id);
    const Concern concern{Concern::kPostStart, job.container};
    const Container* spec = state_.pod->FindContainer(job.container);
    const bool by_exec = spec != nullptr && spec->post_start && std::holds_alternative<ExecAction>(*spec->post_start);
    // The runtime went away under it, so it has neither passed nor failed.
    if (by_exec && status_.Is(Code::kUnavailable)) return step_.Fail(concern, status_.error());
    state_.obstacles.Clear(concern);
    if (status_) {
      instance.notes.post_start_passed = true;
      return;
    }
    step_.Record(Event::Kind::kWarning, "FailedPostStartHook", "PostStartHook failed", job.container);
    state_.verdicts.emplace(job.id, StopCause::kPostStart);
    step_.NoteCauseToStop();
  }

  void operator()(const job::KeepFiles& job) {
    for (const Instance& instance : job.instances) state_.filed[instance.id] = instance.state;
  }

  void operator()(const job::RunSandbox& job) {
    const int attempt = job.configs.sandbox->metadata.attempt;
    if (status_ && attempt > 0) state_.preparations.sandbox_not_before = now_ + kSandboxPause;
    NoteStart("", attempt);
  }

  void operator()(const job::StartContainer& job) {
    if (const auto* refused = std::get_if<ContainerId>(&ended_.result.yield))
      state_.preparations.refused.insert(*refused);
    NoteStart(job.container, job.configs.container ? job.configs.container->attempt : 0);
  }

  void operator()(const job::StopSandboxes& job) {
    if (Settle({Concern::kStop}, Reason::kFailedKillPod))
      state_.stopped_sandboxes.insert(job.ids.begin(), job.ids.end());
  }

  void operator()(const job::Resize& job) { NoteResizeEnd(step_, job, ended_.result); }

  void operator()(const job::RemoveGarbage& /*job*/) { Settle({Concern::kGarbage}, Reason::kFailedSync); }

  void operator()(const job::RunPreStop& job) {
    if (!status_) step_.Record(Event::Kind::kWarning, "FailedPreStopHook", "PreStopHook failed", job.container);
    Termination& termination = state_.terminations.at(job.id);
    termination.pre_stop_over = termination.withdrawn = true;
    termination.grace = std::min(termination.grace, LeftOf(job.limit));
  }

  void operator()(const job::StopContainer& job) {
    const bool stopped = Settle({Concern::kStop}, Reason::kFailedKillPod);
    // After a failure the grace stays whole, since the container may not have been told.
    if (const auto found = state_.terminations.find(job.id); found != state_.terminations.end()) {
      found->second.answered_at = now_;
      found->second.withdrawn = true;
    }
    const Instance* instance = FindById(state_.seen.instances, job.id);
    if (!stopped || instance == nullptr || !StopsWholePod(*instance)) return;
    // The sidecars that waited for it share its grace period.
    for (auto& [id, waiting] : state_.terminations) {
      const bool told = waiting.answered_at != TimePoint() || state_.FindJob<job::StopContainer>(id) != nullptr;
      if (!told && WaitsFor(id, *instance)) waiting.grace = std::min(waiting.grace, LeftOf(job.grace));
    }
  }

  void operator()(const job::ReleaseVolumes& /*job*/) {
    state_.scratch.volumes_released = Settle({Concern::kRelease}, Reason::kFailedSync);
    const auto* ended = std::get_if<stage::Ended>(&state_.stage);
    if (status_ && ended != nullptr) next_stage = stage::Released{ended->end};
  }

  // What cannot be removed safely is housekeeping's to list and to try again.
  void operator()(const job::RemoveFolders& /*job*/) {
    if (!status_) step_.Record(Event::Kind::kWarning, "FailedCleanUp", status_.error().message);
    next_stage = stage::Removed{std::get<stage::Removing>(state_.stage).end};
  }

 private:
  static Concern ConcernOf(const std::string& container) {
    return {container.empty() ? Concern::kSandbox : Concern::kStart, container};
  }

  bool Settle(const Concern& concern, Reason reason) {
    if (status_) {
      state_.obstacles.Clear(concern);
    } else {
      step_.Fail(concern, WithReason(status_.error(), reason));
    }
    return static_cast<bool>(status_);
  }

  // A cluster's controller tries elsewhere. Nothing would replace a static pod, and one that has run has work to keep.
  void Refuse(const Error& error) {
    if (state_.pod->IsStatic() || !state_.seen.instances.empty() || !state_.seen.sandboxes.empty()) {
      return step_.Fail({Concern::kReserve}, error.reason == Reason::kUnexpectedAdmissionError
                                                 ? Error{error.message, error.code, Reason::kFailedAllocateDevices}
                                                 : error);
    }
    const Cause cause{error.reason, error.message};
    step_.Record(Event::Kind::kWarning, Name(cause), cause.message);
    next_stage = stage::Stopping{.cause = cause, .refused = true};
  }

  Seconds LeftOf(Seconds grace) const { return std::max(Seconds(0), grace - std::chrono::floor<Seconds>(ended_.took)); }

  // The answer to a stop can come so late that the pod has a new sandbox by then.
  bool WaitsFor(const ContainerId& id, const Instance& served) const {
    const Instance& instance = *FindById(state_.seen.instances, id);
    return instance.sandbox == served.sandbox && StopRank(*state_.pod, instance) > 0 && StopsWholePod(instance);
  }

  // A taken name is what keeps a call whose answer was lost from making a twin, so it is not simply stepped over: its
  // holder is most often ours and about to be listed. Only a dead holder, or one that never comes to exist, is passed.
  void NoteStart(const std::string& name, int attempt) {
    auto& conflicts = state_.preparations.conflicts;
    if (state_.In<stage::Running>()) Settle(ConcernOf(name), Reason::kFailedSync);
    if (status_) conflicts.erase(name);
    const auto* holder = std::get_if<job::NameHolder>(&ended_.result.yield);
    if (holder == nullptr) return;
    NameConflict& conflict = conflicts.try_emplace(name, NameConflict{now_}).first->second;
    const bool abandoned = *holder == job::NameHolder::kAbsent && now_ - conflict.since > kAbandonedName;
    if (*holder == job::NameHolder::kDead || abandoned) conflict = {now_, attempt + 1};
  }

  Transition& step_;
  PodState& state_;
  const input::JobEnded& ended_;
  const Status& status_;
  TimePoint now_;
};

}  // namespace

std::optional<Stage> NoteJobEnd(Transition& step, const Job& job, const input::JobEnded& ended) {
  if (IsA<job::Change>(job) || IsA<job::StopContainer>(job)) {
    step.state.evidence.changed_at = step.facts.now;
    ++step.state.changes_in_a_row;
  }
  JobEnd end(step, ended);
  std::visit(end, job);
  return std::move(end.next_stage);
}

}  // namespace podloop
