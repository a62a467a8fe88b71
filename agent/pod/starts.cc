#include "agent/pod/starts.h"

#include <fmt/core.h>

#include "agent/pod/garbage.h"
#include "agent/pod/held_back.h"
#include "agent/pod/planner.h"
#include "agent/pod/reservations.h"
#include "agent/pod/resize.h"
#include "agent/pod/restart_all.h"
#include "agent/pod/stops.h"
#include "api/restart_policy.h"
#include "status/pod_status_builder.h"

namespace podloop {
namespace {

constexpr int kTriesToStart = 8;
// An edit that is corrected or undone at once costs no restart, and its author can still read the status it met.
constexpr Duration kEditSettles = 1s;

// A container's obstacle shows only while it is due to start.
void NoteBackOffs(Transition& step, const Plan& plan) {
  const Pod& pod = *step.state.pod;
  Obstacles& obstacles = step.state.obstacles;
  for (const Container& container : pod.spec.containers) {
    const Concern concern{Concern::kStart, container.name};
    const auto backoff = std::ranges::find(plan.backoffs, container.name, &BackOff::container);
    if (backoff == plan.backoffs.end()) {
      if (std::ranges::count(plan.starts, container.name, &StartAction::container) == 0) obstacles.Clear(concern);
      continue;
    }
    const std::string message = fmt::format("back-off {} restarting failed container={} pod={}",
                                            FormatDuration(backoff->delay), container.name, KubeletName(pod));
    if (!obstacles.Wait(concern, {Reason::kCrashLoopBackOff, message, backoff->until})) continue;
    step.Record(Event::Kind::kWarning, "BackOff",
                fmt::format("Back-off restarting failed container {} in pod {}", container.name, KubeletName(pod)),
                container.name);
  }
}

void KeepVolumes(Transition& step) {
  TimePoint& due = step.state.preparations.volumes_due;
  if (step.state.FindJob<job::SetUpVolumes>() != nullptr || step.IsBlocked({Concern::kVolumes}) || !step.HasCome(due))
    return;
  due = TimePoint::max();
  step.Begin(job::SetUpVolumes());
}

bool AwaitsPostStart(const PodState& state, const Instance& instance) {
  return instance.state == InstanceState::kRunning && !instance.process_gone && !instance.notes.post_start_passed &&
         !instance.notes.stop && !state.verdicts.contains(instance.id) &&
         !IsStray(state, instance, SandboxInUse(state));
}

// A hook that was cut off runs again, since Kubernetes promises hooks at least once.
void RunPostStartHooks(Transition& step) {
  const PodState& state = step.state;
  step.CancelIf([&](const Job& job) {
    const auto* hook = std::get_if<job::RunPostStart>(&job);
    const Instance* instance = hook != nullptr ? FindById(state.seen.instances, hook->id) : nullptr;
    return hook != nullptr && (instance == nullptr || !AwaitsPostStart(state, *instance));
  });
  for (const Instance& instance : state.seen.instances) {
    if (!AwaitsPostStart(state, instance) || state.FindJob<job::RunPostStart>(instance.id) != nullptr) continue;
    if (step.facts.draining || step.IsBlocked({Concern::kPostStart, instance.name})) continue;
    step.Begin(job::RunPostStart{instance.name, instance.id});
  }
}

int AttemptPastConflicts(const PodState& state, const std::string& name, int attempt) {
  const auto conflict = state.preparations.conflicts.find(name);
  return conflict == state.preparations.conflicts.end() ? attempt : std::max(attempt, conflict->second.next_attempt);
}

job::Configure ForSandbox(const PodState& state) {
  int attempt = 0;
  for (const ObservedSandbox& sandbox : state.seen.sandboxes) attempt = std::max(attempt, sandbox.attempt + 1);
  return {state.memory.life, AttemptPastConflicts(state, "", attempt)};
}

job::Configure ForContainer(const Transition& step, const ObservedSandbox& sandbox, const Plan& plan,
                            const StartAction& start) {
  const PodState& state = step.state;
  const Container& container = *state.pod->FindContainer(start.container);
  const Instance* target = state.seen.Newest(container.target_container);
  const bool target_stays =
      target != nullptr && target->state == InstanceState::kRunning && FindById(plan.stops, target->id) == nullptr;
  return {state.memory.life,
          sandbox.attempt,
          container.name,
          AttemptPastConflicts(state, container.name, start.attempt),
          container.image,
          PodAddresses(*state.pod, sandbox, step.facts.node.ips),
          target_stays ? target->id : ContainerId(),
          EffectiveSize(state.pod->spec, container)};
}

void DropConfigsBut(Transition& step, const std::vector<job::Configure>& wanted) {
  const auto unwanted = [&](const job::Configure& configure) { return std::ranges::count(wanted, configure) == 0; };
  step.CancelIf([&](const Job& job) { return IsA<job::Configure>(job) && unwanted(std::get<job::Configure>(job)); });
  std::erase_if(step.state.preparations.configured, [&](const auto& entry) { return unwanted(entry.second.first); });
}

// The configurations, once they are built and their change may begin.
std::optional<job::Configs> TakeConfigs(Transition& step, const job::Configure& wanted) {
  auto& configured = step.state.preparations.configured;
  if (configured.contains(wanted.container)) {
    if (!step.MayChange()) return std::nullopt;
    return std::move(configured.extract(wanted.container).mapped().second);
  }
  const bool under_way = std::ranges::any_of(step.state.jobs, [&](const ActiveJob& active) {
    const auto* configure = std::get_if<job::Configure>(&active.job);
    const auto* start = std::get_if<job::StartContainer>(&active.job);
    return (configure != nullptr && *configure == wanted) ||
           (start != nullptr && start->container == wanted.container) || IsA<job::RunSandbox>(active.job);
  });
  if (!under_way) step.Begin(wanted);
  return std::nullopt;
}

void StartSandbox(Transition& step, const job::Configure& wanted) {
  const PodState& state = step.state;
  if (step.IsBlocked({Concern::kSandbox})) return;
  // Sandboxes that die as soon as they are made must neither pile up nor be made in a tight loop.
  if (FindGarbage(state, Sweep::kOld).sandboxes.size() > 1 || !step.HasCome(state.preparations.sandbox_not_before))
    return;
  if (!state.pod->spec.host_network && !step.facts.runtime.network_ready) {
    return step.Fail({Concern::kSandbox}, {"network is not ready: " + step.facts.runtime.network_problem, Code::kFailed,
                                           Reason::kNetworkNotReady});
  }
  std::optional<job::Configs> configs = TakeConfigs(step, wanted);
  if (!configs) return;
  step.Record(Event::Kind::kPlan, "NewSandbox",
              state.seen.sandboxes.empty() ? "it has none" : "the last one has stopped");
  step.Begin(job::RunSandbox{.configs = std::move(*configs)});
}

std::string WhyStart(const PodState& state, const std::string& container) {
  const Instance* last = state.seen.Newest(container);
  if (last == nullptr) return "it has not run yet";
  if (last->notes.rerun) return "all of the pod's containers begin again";
  if (last->notes.stop || last->life != state.memory.life) return "it was stopped to be replaced";
  return fmt::format("it exited with {} and is to run again", last->exit_code);
}

// Only for work that is to happen once is a process of its own worth the cost.
cri::Caller CallerFor(const Pod& pod, const std::string& container) {
  const Container& spec = *pod.FindContainer(container);
  const bool once = spec.role != ContainerRole::kSidecar &&
                    (spec.role != ContainerRole::kRegular || PolicyOf(pod.spec, spec) != RestartPolicy::kAlways);
  return once ? cri::Caller::kDetached : cri::Caller::kAgent;
}

void StartContainer(Transition& step, const ObservedSandbox& sandbox, const StartAction& start,
                    const job::Configure& wanted) {
  PodState& state = step.state;
  const std::string& name = start.container;
  job::StartContainer job{.container = name, .sandbox = sandbox.id, .caller = CallerFor(*state.pod, name)};
  const auto left = std::ranges::find(state.unstarted, name, &Instance::name);
  if (left == state.unstarted.end()) {
    std::optional<job::Configs> configs = TakeConfigs(step, wanted);
    if (!configs) return;
    job.configs = std::move(*configs);
    step.Record(Event::Kind::kPlan, "StartContainer", WhyStart(state, name), name);
    return step.Begin(std::move(job));
  }
  if (left->sandbox != sandbox.id || !step.MayChange()) return;
  // A lost call may be starting one that is created. A second start does no harm, but a removal would hide the run, so
  // work that runs once is never given up.
  const bool startable = left->state == InstanceState::kCreated && left->attempt >= start.attempt &&
                         !state.memory.discarded.contains(left->id);
  const bool stuck = job.caller == cri::Caller::kAgent &&
                     state.obstacles.failures({Concern::kStart, name}) % kTriesToStart == kTriesToStart - 1;
  if (startable && !stuck) {
    job.created = left->id;
    return step.Begin(std::move(job));
  }
  if (step.IsBlocked({Concern::kGarbage}) || (left->state == InstanceState::kCreated && !step.HasFreshLook())) return;
  if (left->state == InstanceState::kCreated) state.memory.discarded.insert(left->id);
  step.Record(Event::Kind::kPlan, "RemoveUnstarted", "an instance was created and never ran", name);
  step.Begin(job::RemoveGarbage{.instances = {*left}});
}

// As with the kubelet, containers first start in the order of the spec, each after the pull and the postStart hook of
// the one before. One that fails shuts out no other, and a restart waits for nobody.
void StartContainers(Transition& step, const ObservedSandbox& sandbox, const Plan& plan,
                     const std::vector<job::Configure>& wanted) {
  const PodState& state = step.state;
  bool earlier_is_starting = false;
  for (const Container& container : state.pod->spec.containers) {
    const Instance* last = state.seen.Newest(container.name);
    const bool ran_here = last != nullptr && last->sandbox == sandbox.id && !last->notes.rerun;
    const auto start = std::ranges::find(plan.starts, container.name, &StartAction::container);
    if (start == plan.starts.end()) {
      earlier_is_starting |= ran_here && AwaitsPostStart(state, *last);
      continue;
    }
    if (IsHeldBack(step, container)) continue;
    const Concern concern{Concern::kStart, container.name};
    const bool waits = earlier_is_starting && !ran_here && container.role != ContainerRole::kEphemeral;
    if (!waits && !step.IsBlocked(concern)) StartContainer(step, sandbox, *start, wanted[start - plan.starts.begin()]);
    earlier_is_starting |= !ran_here && state.obstacles.failures(concern) == 0;
  }
}

// What runs may be newer than the local copy, so only the API server's word changes it.
Plan PlanAsFarAsTrusted(const Transition& step) {
  Plan plan = PlanPod(step.state, step.facts.settings, step.facts.now);
  if (!step.facts.from_local_copy) return plan;
  const auto follows_edit = [&](const StopAction& stop) {
    const bool for_edit = stop.cause == StopCause::kImageChanged || stop.cause == StopCause::kResized;
    return for_edit && !FindById(step.state.seen.instances, stop.id)->notes.stop;
  };
  for (StopAction& stop : plan.stops) {
    const auto verdict = step.state.verdicts.find(stop.id);
    if (verdict != step.state.verdicts.end() && follows_edit(stop)) stop.cause = verdict->second;
  }
  std::erase_if(plan.stops, follows_edit);
  return plan;
}

}  // namespace

void KeepRunning(Transition& step) {
  PodState& state = step.state;
  if (!NoteRestartOfAll(step)) return DropConfigsBut(step, {});
  const Plan plan = PlanAsFarAsTrusted(step);
  NoteBackOffs(step, plan);
  const ObservedSandbox* sandbox = SandboxInUse(state);
  const bool clear = ClearOut(step, sandbox);
  if (IsHeldBack(step)) return DropConfigsBut(step, {});

  for (const StopAction& stop : plan.stops) {
    if (stop.cause != StopCause::kImageChanged || step.HasCome(state.evidence.edited_at + kEditSettles))
      Terminate(step, stop.id, stop.cause);
  }
  KeepVolumes(step);
  RunPostStartHooks(step);
  const bool reserved = KeepReservation(step, /*has_sandbox=*/sandbox != nullptr, clear);
  const bool resize_waits = step.facts.from_local_copy && sandbox != nullptr && IsResizing(state);
  const bool sized = resize_waits || KeepSize(step, plan);

  std::vector<job::Configure> wanted;
  if (sandbox == nullptr) wanted.push_back(ForSandbox(state));
  for (const StartAction& start : plan.starts) wanted.push_back(ForContainer(step, *sandbox, plan, start));
  DropConfigsBut(step, reserved ? wanted : std::vector<job::Configure>());
  if (sandbox != nullptr) state.obstacles.Clear(Concern::kSandbox);

  const bool may_start = reserved && sized && state.preparations.volumes_ready && step.IsCurrent();
  const auto stray = [&](const Instance& instance) { return IsStray(state, instance, sandbox); };
  if (may_start && sandbox == nullptr && clear) {
    StartSandbox(step, wanted.front());
  } else if (may_start && sandbox != nullptr && std::ranges::none_of(state.seen.instances, stray)) {
    StartContainers(step, *sandbox, plan, wanted);
  }
  CollectGarbage(step, Sweep::kOld);
}

void DoubtVolumes(Transition& step) {
  step.CancelIf(IsA<job::SetUpVolumes>);
  step.state.preparations.volumes_ready = false;
  step.state.preparations.volumes_due = {};
}

void AbandonStarts(Transition& step) {
  DropConfigsBut(step, {});
  DoubtVolumes(step);
  DoubtReservation(step);
  step.CancelIf(IsA<job::RunPostStart>);
  for (const auto kind :
       {Concern::kSpec, Concern::kVolumes, Concern::kSandbox, Concern::kResize, Concern::kStart, Concern::kPostStart}) {
    step.state.obstacles.Clear(kind);
  }
}

}  // namespace podloop
