#include "agent/pod/stops.h"

#include <fmt/core.h>

#include "agent/pod/planner.h"
#include "api/signals.h"
#include "base/assert.h"

namespace podloop {
namespace {

constexpr Seconds kLeastGrace{2};
constexpr Duration kPatienceWithTraffic = 5s;
// A stop with no grace period to speak of, as under hard pressure, cannot wait for a firewall that hangs.
constexpr Duration kPatienceInHaste = 200ms;
// About 45 s. A removal is refused while a start is under way, and one in a stopped sandbox ends sooner than that.
constexpr int kTriesToRemoveUnstarted = 10;

std::string_view FaultOf(StopCause cause) {
  switch (cause) {
    case StopCause::kLiveness: return "failed liveness probe";
    case StopCause::kStartup: return "failed startup probe";
    case StopCause::kPostStart: return "failed its postStart hook";
    case StopCause::kImageChanged: return "definition changed";
    case StopCause::kResized: return "resize requires restart";
    case StopCause::kUnknownState: return "is in unknown state";
    default: return "";
  }
}

std::string KillingMessage(const Pod& pod, const std::string& name, StopCause cause) {
  const Container* container = pod.FindContainer(name);
  if (container == nullptr || FaultOf(cause).empty()) return "Stopping container " + name;
  return fmt::format("{} {} {}{}", container->role == ContainerRole::kSidecar ? "Init container" : "Container", name,
                     FaultOf(cause), RestartsAfter(pod, *container, cause) ? ", will be restarted" : "");
}

Seconds GraceFor(const PodState& state, const Instance& instance, StopCause cause) {
  if (cause == StopCause::kRestartAll) return 0s;
  const Pod& pod = *state.pod;
  const Container* container = pod.FindContainer(instance.name);
  Seconds grace = pod.spec.termination_grace;
  if (container == nullptr) {
    grace = instance.grace.value_or(grace);
  } else if (cause == StopCause::kLiveness || cause == StopCause::kStartup) {
    const auto& probe = cause == StopCause::kLiveness ? container->liveness : container->startup;
    if (probe) grace = probe->termination_grace.value_or(grace);
  }
  const auto* stopping = std::get_if<stage::Stopping>(&state.stage);
  if (stopping == nullptr) return grace;
  grace = pod.deletion_grace.value_or(grace);
  return std::max(Seconds(1), std::min(grace, stopping->grace.value_or(grace)));
}

StopCause CauseForStray(const PodState& state, const Instance& instance) {
  if (instance.life != state.memory.life || state.seen.Newest(instance.name) != &instance) return StopCause::kReplaced;
  if (state.In<stage::Running>() || state.In<stage::Queued>()) return StopCause::kSandboxLost;
  const auto* stopping = std::get_if<stage::Stopping>(&state.stage);
  if (stopping == nullptr) return state.In<stage::Evicted>() ? StopCause::kEvicted : StopCause::kPodEnds;
  if (stopping->EndsTheLife()) return StopCause::kPodEnds;
  if (stopping->purpose == StopPurpose::kForMaintenance) return StopCause::kReplaced;
  return stopping->purpose == StopPurpose::kForShutdown ? StopCause::kShutdown : StopCause::kEvicted;
}

const ActiveJob* StopJobOf(const PodState& state, const ContainerId& id) {
  const ActiveJob* hook = state.FindJob<job::RunPreStop>(id);
  return hook != nullptr ? hook : state.FindJob<job::StopContainer>(id);
}

// A grace period that has begun is cut short, never started over.
void Hurry(Transition& step, const Instance& instance, Seconds grace) {
  Termination& termination = step.state.terminations.at(instance.id);
  const ActiveJob* active = StopJobOf(step.state, instance.id);
  const Duration used = active != nullptr ? step.facts.now - active->since : 0s;
  if (grace >= termination.grace - used) return;
  termination.grace = grace;
  if (active == nullptr) return;
  termination.pre_stop_over = true;
  step.Cancel(active->id);
}

bool StillServes(const PodState& state, const Instance& instance) {
  const int rank = StopRank(*state.pod, instance);
  return StopsWholePod(instance) && std::ranges::any_of(state.terminations, [&](const auto& entry) {
           return StopRank(*state.pod, *FindById(state.seen.instances, entry.first)) < rank;
         });
}

job::EndsProcess AfterWithdrawal(const Instance& instance, const Termination& termination) {
  if (termination.withdrawn || instance.process_gone) return {};
  return {.patience = termination.grace < kLeastGrace ? kPatienceInHaste : kPatienceWithTraffic};
}

void ContinueStop(Transition& step, const Instance& instance, const Termination& termination) {
  const PodState& state = step.state;
  PODLOOP_ASSERT(instance.MayRun(), "a stop goes on for an instance that has ended");
  const Container* container = state.pod->FindContainer(instance.name);
  const bool running = instance.state == InstanceState::kRunning && !instance.process_gone;
  if (running && !termination.pre_stop_over && container != nullptr && container->pre_stop && termination.grace > 0s) {
    return step.Begin(
        job::RunPreStop{AfterWithdrawal(instance, termination), instance.name, instance.id, termination.grace});
  }
  if (StillServes(state, instance) || state.evidence.looked_at < termination.answered_at) return;
  const auto signal = FindStopSignal(container != nullptr ? container->stop_signal : "");
  // The runtime may never again know the state of one that is unknown, and no other can start beside it.
  step.Begin(job::StopContainer{AfterWithdrawal(instance, termination), instance.name, instance.id,
                                std::max(kLeastGrace, termination.grace), instance.state == InstanceState::kUnknown,
                                signal ? signal->number : 0});
}

// Also a sandbox that is not ready holds its address and ports until it is stopped.
std::vector<SandboxId> SandboxesToStop(const PodState& state, const ObservedSandbox* kept) {
  std::vector<SandboxId> ids;
  for (const ObservedSandbox& sandbox : state.seen.sandboxes) {
    const bool holds = sandbox.ready || (kept == nullptr && !state.stopped_sandboxes.contains(sandbox.id));
    if (holds && &sandbox != kept) ids.push_back(sandbox.id);
  }
  return ids;
}

}  // namespace

int StopRank(const Pod& pod, const Container& container) {
  return container.role == ContainerRole::kSidecar
             ? static_cast<int>(std::to_address(pod.spec.containers.end()) - &container)
             : 0;
}

int StopRank(const Pod& pod, const Instance& instance) {
  const Container* container = pod.FindContainer(instance.name);
  return container != nullptr ? StopRank(pod, *container) : instance.stop_rank;
}

bool StopsWholePod(const Instance& instance) {
  return instance.notes.stop && FaultOf(instance.notes.stop->cause).empty();
}

bool IsStray(const PodState& state, const Instance& instance, const ObservedSandbox* kept) {
  const bool placed = kept != nullptr && instance.sandbox == kept->id &&
                      state.seen.Newest(instance.name) == &instance &&
                      state.pod->FindContainer(instance.name) != nullptr;
  return instance.MayRun() && !placed;
}

void Terminate(Transition& step, const ContainerId& id, StopCause cause) {
  PodState& state = step.state;
  if (state.terminations.contains(id) || step.facts.draining || !step.HasFreshLook()) return;
  Instance& instance = *FindById(state.seen.instances, id);
  // One that has ended keeps its own exit. The call only makes the runtime catch up.
  if (!instance.process_gone) {
    if (!instance.notes.stop) instance.notes.stop = {cause, step.facts.now, step.facts.wall_now};
    cause = instance.notes.stop->cause;
    if (cause != StopCause::kPodEnds) instance.notes.ready = false;
    step.Record(Event::Kind::kNormal, "Killing", KillingMessage(*state.pod, instance.name, cause), instance.name);
  }
  state.terminations.emplace(id, Termination{GraceFor(state, instance, cause)});
}

bool ClearOut(Transition& step, const ObservedSandbox* kept) {
  PodState& state = step.state;
  std::vector<SandboxId> sandboxes = SandboxesToStop(state, kept);
  std::vector<Instance> unstarted = state.unstarted;
  if (kept != nullptr) std::erase_if(unstarted, [&](const Instance& instance) { return instance.sandbox == kept->id; });
  // A start that is under way is seen through first, so that what it starts gets its turn and its grace.
  const bool changing = state.FindJob<job::Change>() != nullptr;

  bool any_runs = false;
  for (const Instance& instance : state.seen.instances) {
    if (!IsStray(state, instance, kept)) continue;
    any_runs = true;
    const StopCause cause = CauseForStray(state, instance);
    if (!changing) Terminate(step, instance.id, cause);
    if (!state.terminations.contains(instance.id)) continue;
    // Noted with the first intent, so that one write does for both.
    if (kept == nullptr) state.memory.condemned.insert(sandboxes.begin(), sandboxes.end());
    if (state.In<stage::Stopping>()) Hurry(step, instance, GraceFor(state, instance, cause));
  }
  if (any_runs) return false;
  const bool unremovable =
      !unstarted.empty() && state.obstacles.failures({Concern::kGarbage}) >= kTriesToRemoveUnstarted;
  if (sandboxes.empty() && (unstarted.empty() || (unremovable && step.IsBlocked({Concern::kGarbage})))) {
    if (state.terminations.empty()) state.obstacles.Clear(Concern::kStop);
    return true;
  }
  const Concern concern{sandboxes.empty() ? Concern::kGarbage : Concern::kStop};
  if (step.IsBlocked(concern) || !step.MayChange() || !step.HasFreshLook()) return false;

  // The sandbox goes first: after that no start can land, so an instance that is still unstarted has never run.
  if (sandboxes.empty()) {
    step.Begin(job::RemoveGarbage{.instances = std::move(unstarted)});
    return false;
  }
  if (state.In<stage::Running>() && kept == nullptr) {
    step.Record(Event::Kind::kNormal, "SandboxChanged", "Pod sandbox changed, it will be killed and re-created.");
  }
  for (const ObservedSandbox& sandbox : state.seen.sandboxes) {
    if (sandbox.ready && &sandbox != kept) state.memory.condemned.insert(sandbox.id);
  }
  step.Begin(job::StopSandboxes{.ids = std::move(sandboxes)});
  return false;
}

void ContinueStops(Transition& step) {
  const PodState& state = step.state;
  step.CancelIf([&](const Job& job) {
    const auto* hook = std::get_if<job::RunPreStop>(&job);
    return hook != nullptr && !state.terminations.contains(hook->id);
  });
  for (const auto& [id, termination] : state.terminations) {
    if (StopJobOf(state, id) != nullptr || step.IsBlocked({Concern::kStop}) || !step.MayCall()) continue;
    ContinueStop(step, *FindById(state.seen.instances, id), termination);
  }
}

}  // namespace podloop
