#include "test/sim/referee.h"

#include <algorithm>

namespace podloop {
namespace {

bool ChangesPod(Operation operation) {
  return operation >= Operation::kRunSandbox && operation <= Operation::kRemoveContainer;
}

}  // namespace

void Referee::Expect(bool holds, const Pod* pod, std::string_view rule) {
  if (holds || !violation_.empty()) return;
  violation_ = pod != nullptr ? fmt::format("{} ({:.8}): {}", pod->name, pod->uid.value, rule) : rule;
}

void Referee::Wanted(const PodPtr& pod) {
  Life& life = lives_.try_emplace(pod->uid, Life{.since = node_.loop.Now()}).first->second;
  life.pod = pod;
  life.wanted = true;
  if (!pod->IsStatic()) return;
  for (auto& [uid, other] : lives_) {
    if (uid != pod->uid && other.pod->name == pod->name) Dropped(uid);
  }
}

void Referee::Dropped(const PodUid& uid) {
  lives_.at(uid).wanted = false;
  lives_.at(uid).dropped = true;
}

void Referee::DroppedAllBut(Source source, const std::vector<PodPtr>& pods) {
  for (const auto& [uid, life] : lives_) {
    if (life.pod->source == source && std::ranges::count(pods, uid, &Pod::uid) == 0) Dropped(uid);
  }
}

void Referee::ImageChanged(const PodUid& uid) {
  Life& life = lives_.at(uid);
  life.image_changed = true;
  // One that has ended unnoticed is replaced as if it still ran.
  for (const auto& [name, id] : life.last_runs) runs_[id].done &= runs_[id].reported;
}

void Referee::AgentKilled(bool lost_writes, bool runtime_wiped) {
  last_kill_ = node_.loop.Now();
  for (auto& [uid, life] : lives_) {
    life.forgotten |= lost_writes;
    life.wiped |= runtime_wiped;
    life.half_removed |= life.dropped;
    // A stop may already be on its way, and a wipe takes along any end that the agent had not yet seen.
    for (const auto& [name, id] : life.last_runs) {
      runs_[id].doomed |= life.dropped;
      runs_[id].done &= !runtime_wiped || runs_[id].reported;
    }
    // The next agent must hear for itself that a file pod is unwanted.
    if (life.pod->IsStatic()) life.dropped = false;
  }
}

bool Referee::PastIsLost(const Life& life) {
  return life.forgotten && (life.wiped || life.half_removed || life.ended_by_node);
}

void Referee::Saw(const FakeChange& change) {
  Life& life = lives_.at(change.sandbox.config.metadata.uid);
  if (change.container == nullptr) return;
  switch (change.kind) {
    case FakeChange::Kind::kStarted: return CheckStart(life, *change.container);
    case FakeChange::Kind::kStopAsked: return CheckStop(life, *change.container, *change.by);
    case FakeChange::Kind::kExited: return NoteExit(life, *change.container);
  }
}

void Referee::CheckStart(Life& life, const FakeContainer& container) {
  const Pod& pod = *life.pod;
  const Container& spec = *pod.FindContainer(container.config.name);
  for (const auto& [id, other] : node_.runtime.containers()) {
    if (id == container.id || !other.process.alive) continue;
    Expect(other.pod != pod.uid || other.config.name != spec.name, &pod, "two live instances of one container");
    Expect(other.pod == pod.uid || !pod.IsStatic() || lives_.at(other.pod).pod->name != pod.name, &pod,
           "a static pod started beside its earlier version");
  }
  if (!PastIsLost(life)) {
    Expect(!life.terminal, &pod, "a finished pod runs again");
    const auto last = life.last_runs.find(spec.name);
    Expect(spec.role == ContainerRole::kInit || last == life.last_runs.end() || !runs_[last->second].done, &pod,
           "a container runs again against its restart policy");
  }
  life.last_runs[spec.name] = container.id;

  std::set<std::string>& passed = passed_[container.sandbox];
  for (const Container& earlier : pod.spec.containers) {
    if (&earlier == &spec || earlier.role == ContainerRole::kRegular) break;
    Expect(passed.contains(earlier.name) || (life.forgotten && cut_short_[container.sandbox].contains(earlier.name)),
           &pod, "a container started before an init container or sidecar ahead of it");
  }
  Expect(spec.role != ContainerRole::kInit || !passed.contains(spec.name), &pod,
         "an init container ran twice in one sandbox");
  if (spec.role == ContainerRole::kSidecar && !spec.startup) passed.insert(spec.name);
}

void Referee::NoteExit(const Life& life, const FakeContainer& container) {
  const Container& spec = *life.pod->FindContainer(container.config.name);
  Run& run = runs_[container.id];
  const RestartPolicy policy = life.pod->spec.restart_policy;
  const bool failed = container.exit_code != 0;
  if (spec.role == ContainerRole::kInit && !failed)
    (run.asked_to_stop ? cut_short_ : passed_)[container.sandbox].insert(spec.name);
  // The agent may have resolved to replace it just before it ended.
  const bool sandbox_lost = !node_.runtime.sandboxes().at(container.sandbox).process.alive;
  const bool own_end = !run.asked_to_stop && !run.doomed && !sandbox_lost && !life.image_changed;
  run.done = spec.role != ContainerRole::kSidecar && !life.restart_asked && !life.half_removed &&
             (policy == RestartPolicy::kNever ? !life.image_changed
                                              : policy == RestartPolicy::kOnFailure && !failed && own_end);
}

// Whether the app has ended, so that only sidecars can be left.
bool Referee::IsOver(const Life& life) {
  if (life.pod->spec.restart_policy == RestartPolicy::kAlways) return false;
  const bool never = life.pod->spec.restart_policy == RestartPolicy::kNever;
  bool app_ended = true;
  for (const Container& container : life.pod->spec.containers) {
    const FakeContainer* newest = nullptr;
    for (const FakeContainer* each : node_.runtime.ContainersOf(life.pod->uid)) {
      if (each->config.name == container.name) newest = each;
    }
    // An instance that the runtime has lost may have ended either way.
    const bool lost = newest == nullptr && life.last_runs.contains(container.name);
    const bool exited = newest != nullptr && newest->state == InstanceState::kExited;
    if (container.role == ContainerRole::kInit && never && exited && newest->exit_code != 0) return true;
    if (container.role == ContainerRole::kRegular) app_ended &= lost || (exited && (never || newest->exit_code == 0));
  }
  return app_ended;
}

void Referee::CheckStop(const Life& life, const FakeContainer& container, Operation by) {
  const Pod& pod = *life.pod;
  Run& run = runs_[container.id];
  const bool again = std::exchange(run.asked_to_stop, true);
  const bool sandbox_lost = !node_.runtime.sandboxes().at(container.sandbox).process.alive;
  const bool overdue = pod.spec.active_deadline && (node_.loop.Now() + 1s >= life.since + *pod.spec.active_deadline ||
                                                    (clock_stepped_ && last_kill_ > life.since));
  const bool whole_pod = life.dropped || sandbox_lost || overdue || IsOver(life);
  // The stop of a sandbox for a restart can outlive both the agent that asked for it and its record.
  if (by == Operation::kStopSandbox && life.restart_asked && life.forgotten) return;
  Expect(whole_pod || run.doomed || life.image_changed || again, &pod, "a container was stopped without a cause");
  // A start that a dead agent left under way cannot be seen, and so cannot be given its grace.
  const bool late_start = container.started > last_kill_ && container.started - last_kill_ < 1min;
  Expect(by == Operation::kStopContainer || late_start, &pod, "a container was killed without its grace period");

  const Container& spec = *pod.FindContainer(container.config.name);
  const bool out_of_time =
      run.grace_began && node_.loop.Now() - *run.grace_began >= (pod.IsStatic() ? pod.spec.termination_grace : 1s);
  if (spec.role != ContainerRole::kSidecar || run.doomed || again || out_of_time || life.forgotten ||
      by != Operation::kStopContainer)
    return;
  for (const Container* later = &spec + 1; later != std::to_address(pod.spec.containers.end()); ++later) {
    const FakeContainer* alive = node_.runtime.FindAlive(pod.uid, later->name);
    Expect(alive == nullptr || (alive->started > last_kill_ && alive->started - last_kill_ < 1min), &pod,
           "a sidecar was stopped before what it serves");
  }
}

void Referee::SawCall(const FakeCall& call) {
  if (!ChangesPod(call.operation) || !node_.agent) return;
  int changes = 0;
  bool all_stops = true;
  for (const CallInFlight& flight : node_.agent->calls.InFlight()) {
    if (!flight.pod || flight.pod->uid != call.pod || !ChangesPod(flight.operation)) continue;
    ++changes;
    all_stops &= flight.operation == Operation::kStopContainer;
  }
  Expect(changes <= 1 || all_stops, nullptr, "two changes to one pod overlap");
}

void Referee::SawProbe(const ProbeRequest& request, ProbeKind kind, bool passed) {
  Run& run = runs_[request.id];
  int& failures = run.failures[kind];
  failures = passed ? 0 : failures + 1;
  if (kind == ProbeKind::kReadiness) return;
  const Probe& probe = kind == ProbeKind::kLiveness ? *request.container->liveness : *request.container->startup;
  run.doomed |= failures >= probe.failure_threshold;
  // Without a pidfd, a probe can find a process dead before the runtime says so.
  run.done &= !run.doomed || node_.runtime.has_pidfds || request.pod->spec.restart_policy == RestartPolicy::kNever;
  if (passed && kind == ProbeKind::kStartup)
    passed_[node_.runtime.containers().at(request.id).sandbox].insert(request.container->name);
}

void Referee::SawEvent(const Pod& pod, const Event& event) {
  if (event.reason == "Killing") {
    if (const FakeContainer* container = node_.runtime.FindAlive(pod.uid, event.container)) {
      runs_[container->id].grace_began = runs_[container->id].grace_began.value_or(node_.loop.Now());
    }
  } else if (event.reason == "DeadlineExceeded") {
    lives_.at(pod.uid).ended_by_node = true;
  } else if (event.reason == "Restarting") {
    Life& life = lives_.at(pod.uid);
    // If the erasure of its record is lost, a removal that went through looks cut short.
    const auto alive = [](const FakeContainer* container) { return container->process.alive; };
    const bool harmless =
        life.follows_removal && life.forgotten && std::ranges::none_of(node_.runtime.ContainersOf(pod.uid), alive);
    Expect(life.restart_asked || life.half_removed || harmless, &pod, "a pod was restarted unasked");
    life.terminal.reset();
    life.last_runs.clear();
    for (const FakeContainer* container : node_.runtime.ContainersOf(pod.uid)) runs_[container->id].doomed = true;
  }
}

void Referee::SawStatus(const StatusManager::Entry& entry) {
  const Pod& pod = *entry.pod;
  Life& life = lives_.at(pod.uid);
  if (life.dropped && pod.IsStatic()) return;
  const PodStatus& status = entry.status;
  const bool rerun = life.forgotten && (life.restart_asked || life.half_removed);
  Expect(!life.terminal || status.phase == life.terminal || PastIsLost(life) || rerun, &pod,
         "a terminal phase changed");
  life.terminal = IsTerminal(status.phase) ? std::optional(status.phase) : std::nullopt;
  for (const auto* list : {&status.init_containers, &status.containers}) {
    for (const ContainerStatus& container : *list) {
      if (const auto* end = std::get_if<Terminated>(&container.state)) runs_[BareId(end->container_id)].reported = true;
      const int before = std::exchange(life.restart_counts[container.name], container.restart_count);
      Expect(container.restart_count >= before || life.forgotten, &pod, "a restart count fell");
      Expect(!life.terminal || node_.runtime.FindAlive(pod.uid, container.name) == nullptr || rerun, &pod,
             "a terminal phase while a container runs");
    }
  }
}

void Referee::SawDeletion(const PodUid& uid, bool whole) {
  Life& life = lives_.at(uid);
  Expect(life.dropped || (!whole && life.terminal), life.pod.get(), "the volumes of a wanted pod were deleted");
  for (const FakeContainer* container : node_.runtime.ContainersOf(uid)) {
    Expect(!container->process.alive, life.pod.get(), "volumes were deleted under a running container");
  }
  if (whole)
    life = {.pod = life.pod,
            .wanted = life.wanted,
            .dropped = !life.wanted,
            .follows_removal = true,
            .forgotten = life.forgotten,
            .since = node_.loop.Now()};
}

}  // namespace podloop
