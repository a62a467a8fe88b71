#include "agent/pod/transition.h"

#include "base/assert.h"

namespace podloop {
namespace {

// A runtime that agrees to everything and does nothing must not keep the pod spinning.
constexpr size_t kFreeChanges = 16;
constexpr Duration kChangePause = 1s;
// News during a change of ours is mostly of that change, and the look after it does for both.
constexpr Duration kLookDelayInChange = 500ms;

// Pulls record their own events.
bool IsImageTrouble(Reason reason) {
  return reason >= Reason::kErrImagePull && reason <= Reason::kSignatureValidationFailed;
}

}  // namespace

void Transition::Begin(Job job) {
  PODLOOP_ASSERT(!IsA<job::Change>(job) || state.FindJob<job::Change>() == nullptr, "two changes to one pod overlap");
  PODLOOP_ASSERT(IsA<job::Look>(job) || !state.In<stage::Observing>(), "a pod is acted on before it has been seen");
  const bool starts = IsA<job::RunSandbox>(job) || IsA<job::StartContainer>(job);
  PODLOOP_ASSERT(!starts || state.In<stage::Running>(), "something is started for a pod that is not to run");
  state.jobs.push_back({++state.last_job, job, facts.now});
  effects_.emplace_back(effect::Begin{state.last_job, std::move(job)});
}

void Transition::Cancel(JobId id) {
  const auto found = std::ranges::find(state.jobs, id, &ActiveJob::id);
  PODLOOP_ASSERT(!IsA<job::Change>(found->job), "a change is abandoned half-way");
  state.jobs.erase(found);
  effects_.emplace_back(effect::Cancel{id});
}

void Transition::CancelIf(const std::function<bool(const Job&)>& unwanted) {
  for (size_t index = state.jobs.size(); index-- > 0;) {
    if (unwanted(state.jobs[index].job)) Cancel(state.jobs[index].id);
  }
}

void Transition::Record(Event::Kind kind, std::string reason, std::string message, std::string container) {
  effects_.emplace_back(Event{kind, std::move(reason), std::move(message), std::move(container)});
}

void Transition::Fail(const Concern& concern, const Error& error) {
  if (!state.obstacles.Failed(concern, error, facts.now) || IsImageTrouble(error.reason)) return;
  if (concern.container.empty()) return Record(Event::Kind::kWarning, std::string(Name(error.reason)), error.message);
  Record(Event::Kind::kWarning, "Failed", "Error: " + error.message, concern.container);
}

bool Transition::HasCome(TimePoint time) {
  if (facts.now >= time) return true;
  wake_at_ = std::min(time, wake_at_.value_or(time));
  return false;
}

void Transition::TookLook(TimePoint began) {
  state.evidence.looked_at = began;
  just_looked_ = true;
}

bool Transition::Require(bool evidence) {
  look_wanted_ |= !evidence;
  return evidence;
}

bool Transition::IsCurrent() const {
  return state.evidence.looked_at >= state.evidence.changed_at && (just_looked_ || !facts.stale);
}

bool Transition::IsSettled() {
  if (state.FindJob<job::Change>() != nullptr) return false;
  return Require(IsCurrent() && state.evidence.looked_at >= state.evidence.cause_to_stop_at);
}

bool Transition::HasFreshLook() {
  return Require(just_looked_ && IsCurrent() && state.evidence.looked_at >= state.evidence.cause_to_stop_at);
}

bool Transition::MayCall() {
  if (facts.draining) return false;
  const bool spinning = state.changes_in_a_row > kFreeChanges + 4 * state.pod->spec.containers.size();
  paced_ |= spinning && !HasCome(state.evidence.changed_at + kChangePause);
  return !paced_;
}

void Transition::LookIfDue() {
  if (state.FindJob<job::Look>() != nullptr || IsBlocked({Concern::kLook})) return;
  const bool needed =
      look_wanted_ || state.In<stage::Observing>() || state.evidence.looked_at < state.evidence.changed_at;
  if (!needed && !facts.stale) return;
  const ActiveJob* change = state.FindJob<job::Change>();
  if (needed || change == nullptr || HasCome(change->since + kLookDelayInChange)) Begin(job::Look());
}

Step Transition::Finish() && {
  if (!state.In<stage::Removed>()) LookIfDue();
  const bool busy = std::ranges::any_of(state.jobs, [](const ActiveJob& active) {
    const Job& job = active.job;
    return IsA<job::Look>(job) || IsA<job::Configure>(job) || IsA<job::Change>(job) || IsA<job::StopContainer>(job);
  });
  if (!busy && !paced_) state.changes_in_a_row = 0;
  if (const auto retry = state.obstacles.NextRetry(facts.now)) HasCome(*retry);
  if (state.jobs.empty()) state.jobs.shrink_to_fit();
  return {std::move(state), std::move(effects_), wake_at_};
}

}  // namespace podloop
