#include "agent/pod/relief.h"

#include "agent/pod/garbage.h"
#include "agent/pod/planner.h"

namespace podloop {
namespace {

// Steeper than after a crash, since each return of the pod may hurt its neighbours.
constexpr int kEvictionBackOffFactor = 4;
constexpr Duration kEvictionForgiven = 10min;
constexpr int kTriesToRelease = 5;
constexpr Duration kPatienceWithRuntime = 5s;

bool LosesItsVolumes(const PodState& state) {
  const auto* stopping = std::get_if<stage::Stopping>(&state.stage);
  const bool evicted = stopping != nullptr && (stopping->purpose == StopPurpose::kForRelief ||
                                               (stopping->cause && stopping->cause->reason == Reason::kEvicted));
  return evicted || IsBeingRemoved(state) || state.pod->IsBeingDeleted();
}

// By the kernel's word, with no start that could still land.
bool NothingCanUseVolumes(const PodState& state) {
  const auto lives = [](const Instance& instance) { return instance.MayRun() && !instance.process_gone; };
  return state.FindJob<job::StartContainer>() == nullptr && std::ranges::none_of(state.seen.instances, lives) &&
         std::ranges::count(state.unstarted, InstanceState::kCreated, &Instance::state) == 0;
}

}  // namespace

StopPurpose PurposeOfEviction(const Pod& pod) {
  const bool returns = pod.IsStatic() && pod.spec.restart_policy != RestartPolicy::kNever;
  return returns ? StopPurpose::kForRelief : StopPurpose::kForGood;
}

void BeginRelief(Transition& step, const input::Stop& stop) {
  std::optional<EvictionBackOff>& last = step.state.memory.eviction;
  const bool again = last && step.facts.now - last->until < kEvictionForgiven;
  const Duration due = std::max(stop.least_back_off, again ? last->delay * kEvictionBackOffFactor : 0s);
  const Duration delay = std::min(due, BackOffCap(step.state, step.facts.settings));
  last = {stop.cause->message, delay, step.facts.now + delay};
}

void ShowEviction(Transition& step) {
  if (const std::optional<EvictionBackOff>& last = step.state.memory.eviction) {
    step.state.obstacles.Wait({Concern::kEviction}, {Reason::kEvicted, last->message, last->until});
  }
}

bool HasServedBackOff(Transition& step) {
  const std::optional<EvictionBackOff>& last = step.state.memory.eviction;
  const bool served = !last || step.HasCome(last->until);
  if (served) {
    step.state.obstacles.Clear(Concern::kEviction);
  } else {
    ShowEviction(step);
  }
  return served;
}

bool ReleaseScratch(Transition& step) {
  const PodState& state = step.state;
  if (state.scratch.volumes_released || state.obstacles.failures({Concern::kRelease}) >= kTriesToRelease) return true;
  if (state.FindJob<job::ReleaseVolumes>() == nullptr && !step.IsBlocked({Concern::kRelease}))
    step.Begin(job::ReleaseVolumes());
  return false;
}

void ReleaseScratchIfStuck(Transition& step) {
  PodState& state = step.state;
  std::optional<TimePoint>& since = state.scratch.unused_since;
  if (!LosesItsVolumes(state) || !NothingCanUseVolumes(state)) return since.reset();
  since = since.value_or(step.facts.now);
  if (step.HasCome(*since + kPatienceWithRuntime) && step.HasLookedSince(*since + kPatienceWithRuntime))
    ReleaseScratch(step);
}

bool HasGivenRelief(const PodState& state) {
  if (state.In<stage::Queued>() || state.In<stage::Refused>() || state.In<stage::Running>()) return true;
  const bool gave_up = state.In<stage::Ended>() && state.obstacles.failures({Concern::kRelease}) > 0;
  return (IsFinished(state) || gave_up) && FindGarbage(state, SweepAfterEnd(state)).instances.empty();
}

}  // namespace podloop
