#include "agent/pod/planner.h"

#include "agent/pod/resize.h"
#include "agent/pod/restart_all.h"
#include "api/pod_facts.h"
#include "api/restart_policy.h"

namespace podloop {
namespace {

constexpr Duration kBackoffReset = 10min;

bool IsWork(const Container& container) {
  return container.role == ContainerRole::kInit || container.role == ContainerRole::kRegular;
}

// Its pod is to go on in another sandbox.
bool IsSetAside(const PodState& state, const Instance& instance) {
  return state.memory.before_parking.contains(instance.id) ||
         (instance.notes.stop && instance.notes.stop->cause == StopCause::kReplaced);
}

// Nothing if the restart of `exited` need not wait.
std::optional<BackOff> BackOffAfter(const PodState& state, const SyncSettings& settings, const Instance& exited) {
  const Container* container = state.pod->FindContainer(exited.name);
  const auto found = state.memory.backoffs.find(exited.name);
  if (container == nullptr || found == state.memory.backoffs.end()) return std::nullopt;
  const RestartBackOff& backoff = found->second;
  const bool forgiven = exited.notes.since - backoff.restarted_at > kBackoffReset ||
                        (container->role == ContainerRole::kInit && exited.Succeeded()) ||
                        (exited.notes.stop && exited.notes.stop->cause == StopCause::kResized) ||
                        (!exited.remembered && exited.hash != ContainerHash(*container));
  if (forgiven) return std::nullopt;
  const Duration delay = std::min(backoff.delay, BackOffCap(state, settings));
  // As with the kubelet, the time that an instance ran before podloop stopped it counts towards the wait.
  return BackOff{exited.name, delay, (exited.notes.stop ? backoff.restarted_at : exited.notes.since) + delay};
}

class Planner {
 public:
  Planner(const PodState& state, const SyncSettings& settings, TimePoint now)
      : state_(state), settings_(settings), now_(now), spec_(state.pod->spec), sandbox_(SandboxInUse(state)) {}

  Plan Run() && {
    if (sandbox_ == nullptr) return {};
    NoteStops();
    if (!IsRestartingAll(state_) && Initialise()) KeepAll(ContainerRole::kRegular);
    KeepAll(ContainerRole::kEphemeral);
    return std::move(plan_);
  }

 private:
  const Instance* InSandbox(const Container& container) const {
    const Instance* instance = state_.seen.Newest(container.name);
    return instance != nullptr && instance->sandbox == sandbox_->id ? instance : nullptr;
  }

  const Instance* Here(const Container& container) const {
    const Instance* instance = InSandbox(container);
    return instance != nullptr && !instance->notes.rerun ? instance : nullptr;
  }

  void NoteStops() {
    for (const Container& container : spec_.containers) {
      const Instance* instance = InSandbox(container);
      if (instance == nullptr || !instance->MayRun() || instance->process_gone) continue;
      if (const auto cause = CauseToStop(container, *instance)) plan_.stops.push_back({instance->id, *cause});
    }
  }

  std::optional<StopCause> CauseToStop(const Container& container, const Instance& instance) const {
    if (instance.notes.stop) return instance.notes.stop->cause;
    if (instance.notes.rerun) return StopCause::kRestartAll;
    if (instance.state == InstanceState::kUnknown) return StopCause::kUnknownState;
    const bool lasting = container.role == ContainerRole::kSidecar || container.role == ContainerRole::kRegular;
    if (lasting && instance.hash != ContainerHash(container)) return StopCause::kImageChanged;
    if (lasting && MustRestartToResize(*state_.pod, container, instance)) return StopCause::kResized;
    const auto verdict = state_.verdicts.find(instance.id);
    return verdict != state_.verdicts.end() ? std::optional(verdict->second) : std::nullopt;
  }

  // True once every init container has done its part in this sandbox.
  bool Initialise() {
    // What a later container's presence shows to be past is not done again, even if its own instance is gone.
    const Container* reached = spec_.containers.data();
    for (const Container& container : spec_.containers) {
      if (container.role != ContainerRole::kEphemeral && Here(container) != nullptr) reached = &container;
    }
    for (const Container& container : spec_.containers) {
      const bool sidecar = container.role == ContainerRole::kSidecar;
      if (!sidecar && container.role != ContainerRole::kInit) break;
      const bool past = &container < reached;
      if (past && !sidecar) continue;
      const Instance* instance = Here(container);
      const bool passed = instance != nullptr && (sidecar ? HasStarted(*instance) : instance->Succeeded());
      if (sidecar || !passed) Keep(container);
      if (!past && !passed) return false;
    }
    return true;
  }

  static bool HasStarted(const Instance& instance) {
    return instance.state == InstanceState::kRunning && instance.notes.started && !instance.process_gone;
  }

  void KeepAll(ContainerRole role) {
    for (const Container& container : spec_.containers) {
      if (container.role == role && !IsDone(state_, container)) Keep(container);
    }
  }

  // Sees that the container has a running instance.
  void Keep(const Container& container) {
    const Instance* last = state_.seen.Newest(container.name);
    if (last == nullptr) return plan_.starts.push_back({container.name});
    if (last->MayRun()) return;
    if (auto backoff = BackOffAfter(state_, settings_, *last); backoff && now_ < backoff->until) {
      return plan_.backoffs.push_back(std::move(*backoff));
    }
    plan_.starts.push_back({container.name, last->attempt + 1});
  }

  const PodState& state_;
  const SyncSettings& settings_;
  TimePoint now_;
  const PodSpec& spec_;
  const ObservedSandbox* sandbox_;
  Plan plan_;
};

}  // namespace

Plan PlanPod(const PodState& state, const SyncSettings& settings, TimePoint now) {
  return Planner(state, settings, now).Run();
}

bool IsUsable(const PodState& state, const ObservedSandbox& sandbox) {
  if (!sandbox.ready || sandbox.process_gone) return false;
  if (sandbox.life != state.memory.life || state.memory.condemned.contains(sandbox.id)) return false;
  return sandbox.host_network == state.pod->spec.host_network && (sandbox.host_network || !sandbox.ips.empty());
}

const ObservedSandbox* SandboxInUse(const PodState& state) {
  const auto& sandboxes = state.seen.sandboxes;
  return !sandboxes.empty() && IsUsable(state, sandboxes.front()) ? &sandboxes.front() : nullptr;
}

bool RunsInThisLife(const PodState& state) {
  const auto runs = [&](const Instance& instance) { return instance.MayRun() && instance.life == state.memory.life; };
  return SandboxInUse(state) != nullptr || std::ranges::any_of(state.seen.instances, runs);
}

const Instance* CurrentInstance(const PodState& state, const Container& container) {
  const Instance* instance = state.seen.Newest(container.name);
  return instance != nullptr && instance->life == state.memory.life && !instance->notes.rerun ? instance : nullptr;
}

bool RestartsAfter(const Pod& pod, const Container& container, StopCause cause) {
  using enum StopCause;
  if (container.role == ContainerRole::kEphemeral || cause == kPodEnds) return false;
  if (PolicyOf(pod.spec, container) != RestartPolicy::kNever) return true;
  return cause == kImageChanged || cause == kReplaced || cause == kResized || cause == kRestartAll;
}

bool IsDone(const PodState& state, const Container& container) {
  const bool ephemeral = container.role == ContainerRole::kEphemeral;
  const Instance* instance = ephemeral ? state.seen.Newest(container.name) : CurrentInstance(state, container);
  if (instance == nullptr || instance->state != InstanceState::kExited) return false;
  if (!IsWork(container)) return ephemeral;
  if (const auto action = RuleFor(container, *instance))
    return action == RestartAction::kRestart && container.role == ContainerRole::kInit && instance->Succeeded();
  if (instance->notes.stop) return !RestartsAfter(*state.pod, container, instance->notes.stop->cause);
  const RestartPolicy policy = PolicyOf(state.pod->spec, container);
  if (policy == RestartPolicy::kNever) return true;
  // It may have done its work, and to fail a job is better than to run it twice.
  if (policy == RestartPolicy::kOnFailure && instance->exit_kind == ExitKind::kCodeLost) return true;
  if (container.role == ContainerRole::kInit) return instance->Succeeded();
  return policy == RestartPolicy::kOnFailure && instance->ExitedWell();
}

bool IsOver(const PodState& state) {
  bool app_done = true;
  bool work_begun = false;
  bool asks_for_restart = false;
  for (const Container& container : state.pod->spec.containers) {
    if (!IsWork(container)) continue;
    const Instance* instance = CurrentInstance(state, container);
    const bool done = IsDone(state, container);
    if (container.role == ContainerRole::kInit && done && !instance->Succeeded()) return true;
    if (container.role == ContainerRole::kRegular) app_done &= done;
    asks_for_restart |= !done && MayRestart(state.pod->spec, container);
    work_begun |= instance != nullptr && !IsSetAside(state, *instance);
  }
  // A new sandbox would run the init containers, and whatever was cut short, a second time.
  const bool one_sandbox = state.pod->spec.restart_policy == RestartPolicy::kNever && !asks_for_restart;
  return app_done || (one_sandbox && work_begun && !SandboxInUse(state));
}

PodEnd JudgeEnd(const PodState& state, const stage::Stopping& stopping) {
  const Pod& pod = *state.pod;
  if (const auto& told = pod.api_status; told && IsTerminal(told->phase)) {
    return {told->phase, told->reason.empty() ? std::nullopt : std::optional(CauseNamed(told->reason, told->message))};
  }
  const bool succeeded = std::ranges::all_of(pod.spec.containers, [&](const Container& container) {
    if (container.role != ContainerRole::kRegular) return true;
    const Instance* instance = CurrentInstance(state, container);
    // A server has no work to finish, so as with the kubelet a clean exit on SIGTERM is its success.
    const bool server = PolicyOf(pod.spec, container) == RestartPolicy::kAlways;
    return instance != nullptr && (server ? !stopping.cause && instance->exit_code == 0 : instance->ExitedWell());
  });
  return succeeded ? PodEnd{Phase::kSucceeded} : PodEnd{Phase::kFailed, stopping.cause, stopping.refused};
}

Duration BackOffCap(const PodState& state, const SyncSettings& settings) {
  return state.pod->options.max_restart_backoff.value_or(settings.max_restart_backoff);
}

Duration NextBackOff(const PodState& state, const SyncSettings& settings, const Instance& exited) {
  const std::optional<BackOff> last = BackOffAfter(state, settings, exited);
  return std::min(last ? 2 * last->delay : settings.first_restart_backoff, BackOffCap(state, settings));
}

}  // namespace podloop
