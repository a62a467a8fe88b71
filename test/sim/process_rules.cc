#include "test/sim/process_rules.h"

#include <algorithm>

namespace podloop {

using enum Excuse;

void ProcessRules::Check(const FakeCall& call) {
  if (call.operation == Operation::kStopContainer) CheckWithdrawn(ContainerId(call.target));
  const auto exclusive = [&](const FakeCall& each) {
    return each.pod == call.pod && ChangesPod(each.operation) && each.operation != Operation::kStopContainer;
  };
  if (call.pod.empty() || !exclusive(call)) return;
  const Story& story = history_.stories.at(call.pod);
  referee_.Expect(std::ranges::none_of(node_.runtime.awaited_changes(), exclusive), story.pod.get(),
                  "two changes overlap");
  if (call.operation == Operation::kRunSandbox && story.needs_room) CheckRoom(story);
  // The start of an instance that was being created at the order is seen through.
  const bool begins = call.operation == Operation::kRunSandbox || call.operation == Operation::kCreateContainer;
  referee_.Expect(!begins || !history_.MustStayStopped(*story.pod), story.pod.get(), "a stopped pod runs");
}

void ProcessRules::CheckWithdrawn(const ContainerId& id) {
  const auto run = history_.runs.find(id);
  if (!node_.withdraw || run == history_.runs.end() || run->second.ended) return;
  referee_.Expect(run->second.withdrawn, run->second.pod.get(), "a container is stopped before its traffic has left");
}

// Against the pods that this agent knew of first.
void ProcessRules::CheckRoom(const Story& story) {
  const Pod& pod = *story.pod;
  int64_t millicores = MillicoresOf(pod);
  const int64_t own = millicores;
  for (const auto& [uid, other] : history_.stories) {
    const auto alive = [](const FakeContainer* container) { return container->process.alive; };
    if (!other.shown_since || other.shown_since >= story.shown_since) continue;
    if (std::ranges::none_of(node_.runtime.ContainersOf(uid), alive)) continue;
    referee_.Expect(!HasHostPorts(pod) || !HasHostPorts(*other.pod), &pod, "it starts on a host port that is in use");
    millicores += MillicoresOf(*other.pod);
  }
  referee_.Expect(own == 0 || millicores <= AmountOf(node_.facts.allocatable, "cpu").MilliValue(), &pod,
                  "it starts before there is room");
}

void ProcessRules::Check(const FakeChange& change) {
  if (change.container == nullptr) return;
  const FakeContainer& container = *change.container;
  const Story& story = history_.stories.at(container.pod);
  if (change.kind == FakeChange::Kind::kStarted) {
    CheckNoTwin(story, container);
    CheckRunsOnce(story, container);
    CheckStartOrder(story, container);
  } else if (change.kind == FakeChange::Kind::kStopAsked) {
    CheckStop(story, history_.runs.at(container.id), change);
  } else if (change.kind == FakeChange::Kind::kKilled) {
    CheckGrace(story, history_.runs.at(container.id));
  }
}

void ProcessRules::CheckNoTwin(const Story& story, const FakeContainer& container) {
  const Pod& pod = *story.pod;
  for (const auto& [id, other] : node_.runtime.containers()) {
    if (id == container.id || !other.process.alive) continue;
    referee_.Expect(other.pod != pod.uid || other.config.name != container.config.name, &pod,
                    "two live instances of one container");
    referee_.Expect(other.pod == pod.uid || !pod.IsStatic() || history_.stories.at(other.pod).pod->name != pod.name,
                    &pod, "a static pod started beside its earlier version");
  }
}

void ProcessRules::CheckRunsOnce(const Story& story, const FakeContainer& container) {
  const Pod& pod = *story.pod;
  const Container& spec = *pod.FindContainer(container.config.name);
  const int life = LifeOf(container.config.labels);
  const ContainerRun* last = history_.LastRun(story, spec);
  referee_.Expect(!story.terminal, &pod, "a finished pod runs again");
  if (story.life && story.IsNewLife(life))
    return referee_.Expect(!story.permits.empty(), &pod, "a new life began unasked");
  if (last == nullptr || spec.role == ContainerRole::kSidecar) return;

  // What a stop for maintenance has cut short runs again, whatever its policy.
  const bool never = pod.spec.restart_policy == RestartPolicy::kNever && !story.halted.contains(last->sandbox);
  const bool always = pod.spec.restart_policy == RestartPolicy::kAlways;
  const bool server = always && spec.role == ContainerRole::kRegular;
  const bool worked = last->DidItsWork();
  bool done = worked && !always;
  if (spec.role == ContainerRole::kInit) {
    done = never || (worked && last->sandbox == container.sandbox);
  } else if (never) {
    done = !last->image_changed;
  }
  const bool lost = never ? last->start_lost : last->record_lost && worked && !always;
  const bool runtime_has_it = node_.runtime.containers().contains(story.last_runs.at(spec.name));
  referee_.Expect(!done, &pod, "a container runs again against its restart policy",
                  {{kRecordLost, lost && !runtime_has_it},
                   {kNotYetStored, never ? last->start_wiped : last->end_wiped && !always},
                   {kExitRacedStop, last->raced_stop && !never && !server},
                   {kExitCodeLost, last->code_lost && !never}});
}

void ProcessRules::CheckStartOrder(const Story& story, const FakeContainer& container) {
  const Pod& pod = *story.pod;
  for (const Container& earlier : pod.spec.containers) {
    if (earlier.name == container.config.name || earlier.role == ContainerRole::kRegular) break;
    bool passed = false;
    bool forgotten = false;
    for (const auto& [id, run] : history_.runs) {
      if (run.sandbox != container.sandbox || run.spec->name != earlier.name) continue;
      passed |= earlier.role == ContainerRole::kInit ? run.DidItsWork() : run.HasStarted();
      forgotten |= run.record_lost && run.signalled && earlier.role == ContainerRole::kInit;
    }
    referee_.Expect(passed, &pod, "a container started before an init container or sidecar ahead of it had passed",
                    {{kRecordLost, forgotten}});
  }
}

bool ProcessRules::HasForgottenKill(const Story& story) const {
  if (story.pod->spec.restart_policy == RestartPolicy::kAlways) return false;
  return std::ranges::any_of(story.last_runs, [&](const auto& last) {
    const ContainerRun& run = history_.runs.at(last.second);
    return run.record_lost && run.signalled && run.ended && run.exit_code == 0;
  });
}

void ProcessRules::CheckStop(const Story& story, const ContainerRun& run, const FakeChange& change) {
  const Pod& pod = *story.pod;
  if (change.by == Operation::kStartContainer) {
    const bool server = pod.spec.restart_policy == RestartPolicy::kAlways && run.spec->role == ContainerRole::kRegular;
    const bool runs_again = server || run.spec->role == ContainerRole::kSidecar;
    return referee_.Expect(runs_again, &pod, "a job was killed because its start was abandoned");
  }
  // A call to stop a sandbox can land late, and the next agent knows of it only from the record.
  const bool landed_late = change.by == Operation::kStopSandbox && story.unrecorded_sandboxes.contains(run.sandbox);
  referee_.Expect(run.signalled || history_.HasCauseToStop(story, run), &pod, "a container was stopped without a cause",
                  {{kRecordLost, run.stop_lost || landed_late || HasForgottenKill(story)}});
  const bool polite = change.by == Operation::kStopContainer && change.grace >= 2s;
  referee_.Expect(polite, &pod, "a container was killed without a grace period",
                  {{kOrphanStart, run.orphan}, {kRecordLost, story.unrecorded_sandboxes.contains(run.sandbox)}});
  if (polite && !run.signalled) CheckStopOrder(story, run);
}

void ProcessRules::CheckStopOrder(const Story& story, const ContainerRun& run) {
  if (run.spec->role != ContainerRole::kSidecar || run.accused) return;
  for (const Container* later = run.spec + 1; later != std::to_address(run.pod->spec.containers.end()); ++later) {
    const FakeContainer* alive = node_.runtime.FindAlive(story.pod->uid, later->name);
    const ContainerRun* served = alive != nullptr ? &history_.runs.at(alive->id) : nullptr;
    referee_.Expect(served == nullptr, story.pod.get(), "a sidecar was stopped before what it serves",
                    {{kOrphanStart, served != nullptr && served->orphan}, {kRecordLost, run.stop_lost}});
  }
}

void ProcessRules::CheckGrace(const Story& story, const ContainerRun& run) {
  TimePoint began = run.grace_began.value_or(history_.now());
  // A sidecar's time runs while it waits for the others.
  for (const auto& [id, other] : history_.runs) {
    const bool awaited =
        run.spec->role == ContainerRole::kSidecar && other.sandbox == run.sandbox && other.ended > run.began;
    if (awaited && other.grace_began) began = std::min(began, *other.grace_began);
  }
  const auto paused = story.paused.find(run.sandbox);
  const Seconds owed = paused != story.paused.end() ? std::min(paused->second, story.least_grace) : story.least_grace;
  referee_.Expect(history_.now() - began >= owed, story.pod.get(),
                  "a container was killed before its grace period was over");
}

void ProcessRules::CheckDeletion(const PodUid& uid, bool whole) {
  const Story& story = history_.stories.at(uid);
  const bool unused = !story.life;
  const bool ended = !whole && (story.terminal || story.may_lose_volumes);
  // The record of the last removal may still stand, and the runtime has nothing to show that the pod came back.
  const auto all_runs = [&](bool ContainerRun::* lost) {
    const bool no_trace = !unused && story.follows_removal && node_.runtime.ContainersOf(uid).empty();
    return no_trace &&
           std::ranges::all_of(story.last_runs, [&](const auto& last) { return history_.runs.at(last.second).*lost; });
  };
  const bool repeats_eviction = !whole && node_.runtime.ContainersOf(uid).empty();
  referee_.Expect(story.dropped || unused || ended, story.pod.get(), "the volumes of a wanted pod were deleted",
                  {{kNotYetStored, all_runs(&ContainerRun::start_wiped)},
                   {kRecordLost, all_runs(&ContainerRun::start_lost) || (repeats_eviction && story.return_lost)}});
  for (const FakeContainer* container : node_.runtime.ContainersOf(uid)) {
    referee_.Expect(!container->process.alive, story.pod.get(), "volumes were deleted under a running container");
  }
}

}  // namespace podloop
