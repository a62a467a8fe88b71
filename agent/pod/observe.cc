#include "agent/pod/observe.h"

#include <fmt/core.h>

#include "agent/pod/planner.h"
#include "agent/pod/resize.h"
#include "api/redaction.h"
#include "api/restart_policy.h"
#include "status/pod_status_builder.h"

namespace podloop {
namespace {

constexpr int kInstancesRemembered = 2;
// Between two readings of the wall clock and the monotonic one.
constexpr Duration kClockSkew = 10ms;

// The runtime's word on an exit can be late, so podloop may have set out to stop what had ended by itself.
bool EndedBeforeIntent(const Instance& exited, const StopIntent& intent, const PodFacts& facts) {
  // Only the wall clock can tell, and only if it has run steadily since.
  const Duration clock_step = (facts.wall_now - intent.wall_at) - (facts.now - intent.at);
  return intent.at != TimePoint() && abs(clock_step) < kClockSkew &&
         exited.finished_at + abs(clock_step) < intent.wall_at;
}

bool IsInUsableSandbox(const PodState& state, const Instance& instance) {
  const ObservedSandbox* sandbox = FindById(state.seen.sandboxes, instance.sandbox);
  return sandbox != nullptr && IsUsable(state, *sandbox);
}

// Whether a start that fails can end the container for good.
bool HasOneTry(const PodState& state, const Instance& instance) {
  const Container* container = state.pod->FindContainer(instance.name);
  return container != nullptr && PolicyOf(state.pod->spec, *container) == RestartPolicy::kNever;
}

// A start that failed counts against the container only if nothing but the container can be to blame.
bool HasBegun(const PodState& state, const Instance& instance) {
  if (instance.state == InstanceState::kCreated || instance.exit_kind == ExitKind::kCalledOff) return false;
  if (instance.exit_kind != ExitKind::kNeverBegan) return true;
  // An earlier agent may have shown it, and a restart count must not fall.
  if (state.evidence.looked_at == TimePoint()) return !HasOneTry(state, instance);
  return state.preparations.refused.contains(instance.id) && IsInUsableSandbox(state, instance);
}

void NoteExit(Transition& step, Instance& exited) {
  if (exited.notes.stop && EndedBeforeIntent(exited, *exited.notes.stop, step.facts)) exited.notes.stop.reset();
  // What went down with its sandbox, as in a power cut, was cut short.
  if (exited.exit_kind == ExitKind::kCodeLost && !IsInUsableSandbox(step.state, exited)) {
    exited.exit_kind = ExitKind::kOrdinary;
  }
  step.Record(Event::Kind::kPleg, "ContainerDied", fmt::format("exited with {} ({})", exited.exit_code, exited.reason),
              exited.name);
}

void CarryOver(const Instance& known, Instance& instance) {
  const InstanceNotes from_runtime = std::exchange(instance.notes, known.notes);
  instance.notes.post_start_passed |= from_runtime.post_start_passed;
  if (!instance.notes.size) instance.notes.size = from_runtime.size;
  if (known.state != InstanceState::kExited || instance.state != InstanceState::kExited) return;
  // An exit is judged once, when it is first seen. Only word of an OOM kill can come later.
  instance.message = known.message;
  if (instance.exit_kind == ExitKind::kOomKilled) return;
  instance.exit_code = known.exit_code;
  instance.exit_kind = known.exit_kind;
  instance.reason = known.reason;
}

Instance Lost(Instance instance, TimePoint now) {
  instance.remembered = true;
  if (!instance.MayRun()) return instance;
  instance.state = InstanceState::kExited;
  instance.exit_code = kLostExitCode;
  instance.reason = kLostReason;
  instance.message = kLostMessage;
  instance.notes.since = now;
  return instance;
}

// So restart counts go on, and what has run is not taken for new.
void Remember(const std::vector<Instance>& earlier, std::vector<Instance>& begun, TimePoint now) {
  for (const Instance& known : earlier) {
    int newer = 0;
    bool present = false;
    for (const Instance& instance : begun) {
      if (instance.name != known.name) continue;
      present |= instance.id == known.id || instance.attempt == known.attempt;
      newer += instance.attempt > known.attempt ? 1 : 0;
    }
    if (!present && newer < kInstancesRemembered) begun.push_back(Lost(known, now));
  }
  std::ranges::sort(begun, std::greater(), &Instance::attempt);
}

void AdvanceBackOffs(Transition& step, const ObservedPod& earlier) {
  PodState& state = step.state;
  for (const Container& container : state.pod->spec.containers) {
    const Instance* before = earlier.Newest(container.name);
    const Instance* newest = state.seen.Newest(container.name);
    if (before == nullptr || newest->attempt <= before->attempt) continue;
    const Instance* replaced = FindById(state.seen.instances, before->id);
    const Duration delay = NextBackOff(state, step.facts.settings, replaced != nullptr ? *replaced : *before);
    state.memory.backoffs[container.name] = {delay, step.facts.now};
  }
}

// A sandbox that a lost call has made late must not displace the one that the containers are in.
void PutSandboxInUseFirst(PodState& state) {
  const auto claim = [&](const ObservedSandbox& sandbox) {
    if (!IsUsable(state, sandbox)) return 0;
    return std::ranges::count(state.seen.instances, sandbox.id, &Instance::sandbox) > 0 ? 2 : 1;
  };
  std::vector<ObservedSandbox>& sandboxes = state.seen.sandboxes;
  const auto best = std::ranges::max_element(sandboxes, {}, claim);
  if (best != sandboxes.end()) std::rotate(sandboxes.begin(), best, best + 1);
}

void ForgetWhatIsGone(PodState& state) {
  const auto no_sandbox = [&](const SandboxId& id) { return FindById(state.seen.sandboxes, id) == nullptr; };
  const auto not_running = [&](const auto& entry) {
    const Instance* instance = FindById(state.seen.instances, entry.first);
    return instance == nullptr || !instance->MayRun();
  };
  std::erase_if(state.memory.condemned, no_sandbox);
  std::erase_if(state.memory.discarded,
                [&](const ContainerId& id) { return FindById(state.unstarted, id) == nullptr; });
  std::erase_if(state.stopped_sandboxes, no_sandbox);
  std::erase_if(state.verdicts, not_running);
  std::erase_if(state.terminations, not_running);
  std::erase_if(state.filed, [&](const auto& entry) { return FindById(state.seen.instances, entry.first) == nullptr; });
}

void NoteGoneSandboxes(Transition& step) {
  for (ObservedSandbox& sandbox : step.state.seen.sandboxes) {
    sandbox.process_gone |= std::ranges::count(step.facts.gone, sandbox.id.value) > 0;
  }
}

int LifeOfUnlabelled(const ObservedSandbox& sandbox, const ObservedPod& look, const ObservedPod& known, int life) {
  if (const ObservedSandbox* before = FindById(known.sandboxes, sandbox.id)) return before->life;
  const auto member = std::ranges::find(known.instances, sandbox.id, &Instance::sandbox);
  if (member != known.instances.end()) return member->life;
  for (const ObservedSandbox& other : look.sandboxes) {
    if (other.attempt < sandbox.attempt) life = std::max(life, other.life);
  }
  return life;
}

// The kubelet and earlier releases set no label. What they made goes on with the life that they found.
void AssignLives(ObservedPod& look, const ObservedPod& known, int life) {
  for (ObservedSandbox& sandbox : look.sandboxes) {
    if (sandbox.life == kUnlabelled) sandbox.life = LifeOfUnlabelled(sandbox, look, known, life);
  }
  for (Instance& instance : look.instances) {
    const ObservedSandbox* sandbox = FindById(look.sandboxes, instance.sandbox);
    if (instance.life == kUnlabelled) instance.life = sandbox != nullptr ? sandbox->life : life;
  }
}

std::optional<int> HighestLife(const auto& items) {
  if (items.empty()) return std::nullopt;
  return std::ranges::max(items, {}, [](const auto& item) { return item.life; }).life;
}

bool HasRunSince(const PodRecord& record, const PodState& state, const ObservedPod& look) {
  return std::ranges::any_of(look.instances, [&](const Instance& instance) {
    return look.Newest(instance.name) == &instance && HasBegun(state, instance) &&
           FindById(record.instances, instance.id) == nullptr;
  });
}

// A disk that was full or read-only leaves an old record behind, which must not be a reason to stop anything.
bool IsOutdated(const PodRecord& record, const PodState& state, const ObservedPod& look) {
  if (record.origin == PodRecord::Origin::kApiServer) return false;
  return HighestLife(look.instances) > record.memory.life || (record.HasEnded() && HasRunSince(record, state, look));
}

// An outdated record is still right about how its instances ended, as far as the runtime has those very ones.
PodRecord SalvageExits(const PodRecord& outdated, const ObservedPod& look) {
  PodRecord record;
  for (const Instance& instance : outdated.instances) {
    if (instance.state == InstanceState::kExited && FindById(look.instances, instance.id) != nullptr)
      record.instances.push_back(instance);
  }
  record.has_raw_messages = outdated.has_raw_messages;
  return record;
}

bool IsBackFromEviction(const PodRecord& record, const PodState& state, const ObservedPod& look) {
  const auto* stopping = std::get_if<stage::Stopping>(&record.stage);
  return stopping != nullptr && stopping->purpose == StopPurpose::kForRelief && HasRunSince(record, state, look);
}

void ReplaceMessagesOfFailures(PodRecord& record, const ObservedPod& look) {
  for (Instance& instance : record.instances) {
    if (instance.exit_code == 0 || instance.message.empty() || instance.reason == kLostReason) continue;
    const Instance* found = FindById(look.instances, instance.id);
    instance.message = found != nullptr ? found->message : std::string(Redaction::kWithheld);
  }
}

}  // namespace

void TakeFirstLook(Transition& step, ObservedPod look, TimePoint began) {
  PodState& state = step.state;
  const std::shared_ptr<const PodRecord> stored = std::move(state.record);
  AssignLives(look, stored ? ObservedPod{.instances = stored->instances} : ObservedPod(),
              stored ? stored->memory.life : 0);
  const bool recalled = stored && !IsOutdated(*stored, state, look);
  PodRecord record;
  if (stored) record = recalled ? *stored : SalvageExits(*stored, look);
  const bool from_status = record.origin == PodRecord::Origin::kApiServer;
  if (!recalled || from_status) {
    // An empty sandbox says the least: a call from before the pod's removal can have made it.
    record.memory.life = HighestLife(look.instances).value_or(HighestLife(look.sandboxes).value_or(0));
  }
  if (from_status) {
    for (Instance& instance : record.instances) instance.life = record.memory.life;
  }
  if (record.has_raw_messages) ReplaceMessagesOfFailures(record, look);
  if (IsBackFromEviction(record, state, look)) record.stage = stage::Queued();
  RecallSize(state, record, look);
  state.memory = std::move(record.memory);
  state.seen.instances = std::move(record.instances);
  state.stage = std::visit([](auto& stage) { return Stage(std::move(stage)); }, record.stage);
  for (const ObservedSandbox& sandbox : look.sandboxes) {
    if (sandbox.attempt < record.first_usable_sandbox) state.memory.condemned.insert(sandbox.id);
    const bool stopped = record.origin == PodRecord::Origin::kStored && EndOf(state.stage) != nullptr;
    if (stopped && !sandbox.ready) state.stopped_sandboxes.insert(sandbox.id);
  }
  TakeLook(step, std::move(look), began);

  // These began while nobody watched. A start time in the future must not put off the first probe.
  const TimePoint now = step.facts.now;
  for (Instance& instance : state.seen.instances) {
    if (instance.state != InstanceState::kRunning || instance.notes.since != now) continue;
    instance.notes.since -= std::clamp<Duration>(step.facts.wall_now - instance.started_at, 0s, now.time_since_epoch());
  }
}

void TakeLook(Transition& step, ObservedPod look, TimePoint began) {
  PodState& state = step.state;
  state.obstacles.Clear(Concern::kLook);
  AssignLives(look, state.seen, state.memory.life);
  const ObservedPod earlier = std::exchange(state.seen, {.sandboxes = std::move(look.sandboxes)});
  NoteGoneSandboxes(step);
  state.unstarted.clear();
  for (Instance& instance : look.instances) {
    const Instance* known = FindById(earlier.instances, instance.id);
    if (known != nullptr) CarryOver(*known, instance);
    if (instance.state == InstanceState::kCreated || (known == nullptr && !HasBegun(state, instance))) {
      state.unstarted.push_back(std::move(instance));
      continue;
    }
    AssumeSize(state, instance);
    const bool changed = known == nullptr || known->state != instance.state;
    if (changed || instance.notes.since == TimePoint()) instance.notes.since = step.facts.now;
    if (changed && instance.state == InstanceState::kExited) NoteExit(step, instance);
    state.seen.instances.push_back(std::move(instance));
  }
  step.TookLook(began);
  Remember(earlier.instances, state.seen.instances, step.facts.now);
  AdvanceBackOffs(step, earlier);
  PutSandboxInUseFirst(state);
  ForgetWhatIsGone(state);
  if (step.IsCurrent()) state.preparations.refused.clear();
}

bool IsProbed(const PodState& state, const Instance& instance) {
  return instance.state == InstanceState::kRunning && !instance.process_gone && instance.notes.post_start_passed &&
         instance.life == state.memory.life && state.seen.Newest(instance.name) == &instance;
}

bool IsHalted(const PodState& state, const Instance& instance) {
  if (state.memory.parked) return true;
  const auto* stopping = std::get_if<stage::Stopping>(&state.stage);
  return stopping != nullptr &&
         (stopping->purpose == StopPurpose::kForMaintenance || state.memory.before_parking.contains(instance.id));
}

void NoteHealth(Transition& step) {
  PodState& state = step.state;
  NoteGoneSandboxes(step);
  for (Instance& instance : state.seen.instances) {
    InstanceNotes& notes = instance.notes;
    const Container* container = state.pod->FindContainer(instance.name);
    instance.process_gone = instance.MayRun() && std::ranges::count(step.facts.gone, instance.id.value) > 0;
    if (container == nullptr || !container->post_start) notes.post_start_passed = true;
    if (container == nullptr || !IsProbed(state, instance)) {
      notes.ready = false;
      continue;
    }
    // Until its probes have begun, what an earlier agent noted stands.
    const auto probed = step.facts.health.find(instance.id);
    const InstanceHealth* health = probed != step.facts.health.end() ? &probed->second : nullptr;
    notes.started |= !container->startup || (health != nullptr && health->startup == Health::kPassing);
    const bool passes =
        health != nullptr ? health->readiness == Health::kPassing : !container->readiness || notes.ready;
    const bool serves = container->role == ContainerRole::kRegular || container->role == ContainerRole::kSidecar;
    // As with the kubelet, the containers of a pod that is being deleted stay ready while they pass.
    const bool leaving = IsHalted(state, instance) || (notes.stop && notes.stop->cause != StopCause::kPodEnds);
    notes.ready = serves && notes.started && passes && !leaving;

    if (health == nullptr || (health->liveness != Health::kFailing && health->startup != Health::kFailing)) continue;
    const StopCause cause = health->liveness == Health::kFailing ? StopCause::kLiveness : StopCause::kStartup;
    if (state.verdicts.try_emplace(instance.id, cause).second) step.NoteCauseToStop();
  }
}

}  // namespace podloop
