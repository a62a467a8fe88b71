// An input is taken in first. Then the pod advances through its stages for as long as it can.

#include "agent/pod/next.h"

#include "agent/pod/garbage.h"
#include "agent/pod/job_ends.h"
#include "agent/pod/observe.h"
#include "agent/pod/planner.h"
#include "agent/pod/relief.h"
#include "agent/pod/reservations.h"
#include "agent/pod/resize.h"
#include "agent/pod/starts.h"
#include "agent/pod/stops.h"
#include "base/assert.h"

namespace podloop {
namespace {

using Arrow = std::optional<Stage>;

// Requests.

Arrow OnStop(Transition& step, input::Stop stop) {
  PodState& state = step.state;
  const bool removal = stop.purpose == StopPurpose::kForRemoval;
  if (state.In<stage::Removing>() || state.In<stage::Removed>()) return {};
  if (const PodEnd* end = EndOf(state.stage)) {
    state.evicted_after_end |= stop.cause && stop.cause->reason == Reason::kEvicted;
    return removal ? Arrow(stage::Removing{*end}) : Arrow();
  }
  if (state.In<stage::Refused>() && !removal) return {};
  if (state.In<stage::Evicted>() && stop.purpose <= StopPurpose::kForRelief) return {};
  if (state.memory.parked && !removal) {
    // The node may hurry a parked pod's stop, but neither ends the pod nor takes its volumes.
    if (!state.In<stage::Stopping>()) return {};
    stop = {.purpose = StopPurpose::kForMaintenance, .grace = stop.grace};
  }

  const auto* begun = std::get_if<stage::Stopping>(&state.stage);
  stage::Stopping stopping = begun != nullptr ? *begun : stage::Stopping{StopPurpose::kForShutdown};
  if (stop.purpose == StopPurpose::kForRelief && stop.purpose > stopping.purpose) BeginRelief(step, stop);
  if (!stopping.EndsTheLife() && stop.cause) {
    // Eviction records its own event, with the figures.
    if (stop.cause->reason != Reason::kEvicted)
      step.Record(Event::Kind::kWarning, Name(*stop.cause), stop.cause->message);
    stopping.cause = std::move(stop.cause);
  }
  stopping.purpose = std::max(stopping.purpose, stop.purpose);
  if (stop.grace) stopping.grace = std::min(*stop.grace, stopping.grace.value_or(*stop.grace));
  return stopping;
}

Arrow OnRestart(Transition& step, std::string why) {
  PodState& state = step.state;
  step.Record(Event::Kind::kNormal, "Restarting", std::move(why));
  state.memory = {.life = state.memory.life + 1,
                  .condemned = std::move(state.memory.condemned),
                  .discarded = std::move(state.memory.discarded),
                  .parked = state.memory.parked};
  state.obstacles = {};
  state.evicted_after_end = false;
  // The files of ConfigMaps and Secrets must be up to date before anything reads them.
  DoubtVolumes(step);
  step.NoteCauseToStop();
  return state.In<stage::Running>() ? Arrow() : stage::Queued();
}

Arrow OnPark(Transition& step, bool parked) {
  PodMemory& memory = step.state.memory;
  if (memory.parked == parked) return {};
  Arrow arrow = parked ? OnStop(step, {StopPurpose::kForMaintenance}) : Arrow();
  memory.parked = parked;
  if (!WantsRoom(step.state)) return {};
  step.Record(Event::Kind::kNormal, parked ? "Stopping" : "Starting",
              parked ? "stopped on request" : "started on request");
  if (parked) return arrow;
  // Neither a wait nor a deadline from before the maintenance holds after it.
  memory.backoffs.clear();
  memory.eviction.reset();
  memory.active_since.reset();
  memory.active_at = {};
  step.state.obstacles.Clear(Concern::kEviction);
  return {};
}

// Stages.

void NoteInstancesBeforeParking(PodState& state) {
  state.memory.before_parking.clear();
  for (const Instance& instance : state.seen.instances) state.memory.before_parking.insert(instance.id);
}

// Whether a pod that is wanted again after its removal began is the same run, and not a new life.
bool KeepsItsEnd(const PodState& state) {
  return !state.pod->IsStatic() || (state.pod->IsAppJob() && !state.seen.instances.empty());
}

// A call of an earlier agent can leave a sandbox while the pod's namesake runs, or its room is another's.
bool WaitsWithEmptySandbox(const Transition& step) {
  const PodState& state = step.state;
  const ObservedSandbox* sandbox = SandboxInUse(state);
  const Turn* turn = std::get_if<Turn>(&step.facts.admittance);
  if (sandbox == nullptr || turn == nullptr || *turn == Turn::kGo) return false;
  const auto counts = [&](const Instance& instance) { return instance.MayRun() || instance.sandbox == sandbox->id; };
  return state.unstarted.empty() && std::ranges::none_of(state.seen.instances, counts);
}

Arrow StopIfEnded(Transition& step) {
  const Pod& pod = *step.state.pod;
  const bool ended_at_server = pod.api_status && IsTerminal(pod.api_status->phase);
  return pod.IsBeingDeleted() || ended_at_server || IsOver(step.state) ? Arrow(stage::Stopping()) : Arrow();
}

Arrow Advance(Transition& /*step*/, const stage::Observing& /*stage*/) { return {}; }

Arrow Advance(Transition& step, const stage::Queued& /*stage*/) {
  if (step.state.memory.parked) NoteInstancesBeforeParking(step.state);
  if (Arrow stopping = StopIfEnded(step)) return stopping;
  if (step.state.memory.parked) {
    if (RunsInThisLife(step.state)) return stage::Stopping{StopPurpose::kForMaintenance};
    // It has lost its place to a preemption.
    if (ClearOut(step, /*kept=*/nullptr) && std::holds_alternative<Cause>(step.facts.admittance))
      GiveBackReservation(step);
    return {};
  }
  // Stopping a pod that runs, only because the agent has restarted, would be a wrong kill.
  if (RunsInThisLife(step.state) && !WaitsWithEmptySandbox(step)) return stage::Running();
  if (!HasServedBackOff(step)) {
    ClearOut(step, /*kept=*/nullptr);
    return {};
  }
  const auto* refusal = std::get_if<Cause>(&step.facts.admittance);
  if (refusal == nullptr && std::get<Turn>(step.facts.admittance) == Turn::kGo) return stage::Running();
  if (!ClearOut(step, /*kept=*/nullptr) || refusal == nullptr) return {};
  step.Record(Event::Kind::kWarning, Name(*refusal), refusal->message);
  if (step.state.pod->IsStatic()) return stage::Refused{*refusal};
  return stage::Stopping{.cause = *refusal, .refused = true};
}

Arrow Advance(Transition& step, stage::Refused& refused) {
  const auto* refusal = std::get_if<Cause>(&step.facts.admittance);
  if (refusal == nullptr || step.state.memory.parked) return stage::Queued();
  refused.cause = *refusal;
  if (ClearOut(step, /*kept=*/nullptr)) GiveBackReservation(step);
  return {};
}

Arrow Advance(Transition& step, const stage::Running& /*stage*/) {
  if (Arrow stopping = StopIfEnded(step)) return stopping;
  PodMemory& memory = step.state.memory;
  if (!memory.active_since) {
    if (memory.active_at == WallTime()) memory.active_at = step.facts.wall_now;
    memory.active_since = step.facts.now - std::max<Duration>(step.facts.wall_now - memory.active_at, 0s);
  }
  if (const auto limit = step.state.pod->spec.active_deadline; limit && step.HasCome(*memory.active_since + *limit)) {
    const Cause late{Reason::kDeadlineExceeded, "Pod was active on the node longer than the specified deadline"};
    return OnStop(step, {StopPurpose::kForGood, late});
  }
  KeepRunning(step);
  return {};
}

Arrow Advance(Transition& step, const stage::Stopping& stopping) {
  if (stopping.purpose == StopPurpose::kForRelief) ShowEviction(step);
  if (stopping.purpose == StopPurpose::kForMaintenance) NoteInstancesBeforeParking(step.state);
  if (!ClearOut(step, /*kept=*/nullptr) || !step.IsSettled()) {
    ReleaseScratchIfStuck(step);
    return {};
  }
  if (stopping.purpose <= StopPurpose::kForMaintenance) return stage::Queued();
  if (stopping.purpose == StopPurpose::kForRelief) return stage::Evicted();
  const PodEnd end = JudgeEnd(step.state, stopping);
  if (stopping.purpose == StopPurpose::kForGood) return stage::Stopped{end};
  return stage::Removing{KeepsItsEnd(step.state) ? std::optional(end) : std::nullopt};
}

Arrow Advance(Transition& step, const stage::Evicted& /*stage*/) {
  ShowEviction(step);
  if (!ClearOut(step, /*kept=*/nullptr)) return {};
  const bool released = ReleaseScratch(step);
  return CollectGarbage(step, Sweep::kEverything) && released ? Arrow(stage::Queued()) : Arrow();
}

// The end of the job leads to Ended.
Arrow Advance(Transition& step, const stage::Stopped& /*stage*/) {
  if (step.state.FindJob<job::Store>() == nullptr) step.Begin(job::Store());
  return {};
}

// The job's success leads to Released. Here and below, ClearOut finds only what a call made long ago has left.
Arrow Advance(Transition& step, const stage::Ended& /*stage*/) {
  if (!ClearOut(step, /*kept=*/nullptr)) return {};
  if (step.state.FindJob<job::ReleaseVolumes>() == nullptr && !step.IsBlocked({Concern::kRelease}) &&
      step.IsSettled()) {
    step.Begin(job::ReleaseVolumes());
  }
  GiveBackReservation(step);
  CollectGarbage(step, SweepAfterEnd(step.state));
  return {};
}

Arrow Advance(Transition& step, const stage::Released& /*stage*/) {
  if (!ClearOut(step, /*kept=*/nullptr)) return {};
  GiveBackReservation(step);
  CollectGarbage(step, SweepAfterEnd(step.state));
  return {};
}

// The end of the job leads to Removed.
Arrow Advance(Transition& step, const stage::Removing& /*stage*/) {
  if (step.state.FindJob<job::RemoveFolders>() != nullptr) return {};
  const bool clear = ClearOut(step, /*kept=*/nullptr);
  const bool tried = clear && GiveBackReservation(step);
  if (clear && CollectGarbage(step, Sweep::kEverything) && step.IsSettled() && tried) {
    // A reservation that could not be given back is housekeeping's from here on.
    step.Begin(job::RemoveFolders());
  } else {
    ReleaseScratchIfStuck(step);
  }
  return {};
}

Arrow Advance(Transition& /*step*/, const stage::Removed& /*stage*/) { return {}; }

bool Follow(Transition& step, Arrow arrow) {
  if (!arrow) return false;
  PodState& state = step.state;
  const bool was_stopping = state.In<stage::Stopping>();
  state.stage = std::move(*arrow);
  state.scratch = {};
  state.obstacles.Clear(Concern::kEviction);
  if (state.In<stage::Stopping>() && !was_stopping) {
    // A pod's own end needs no more evidence than the look that showed it.
    if (!IsOver(state)) step.NoteCauseToStop();
    state.obstacles.RetryNow(step.facts.now);
  }
  if (!state.In<stage::Running>()) AbandonStarts(step);
  if (!state.In<stage::Stopped>()) step.CancelIf(IsA<job::Store>);
  if (!state.In<stage::Ended>()) {
    step.CancelIf(IsA<job::ReleaseVolumes>);
    state.obstacles.Clear(Concern::kRelease);
  }
  return true;
}

void Take(Transition& step, Input input);

// A removal that an earlier agent had begun goes on only if it is asked for again.
Arrow ResumeIfWanted(Transition& step, const stage::Observing& observing) {
  if (AsksForRemoval(observing)) return {};
  const bool same_run = KeepsItsEnd(step.state);
  if (const auto* removing = std::get_if<stage::Removing>(&step.state.stage); removing != nullptr && same_run) {
    return stage::Ended{removing->end.value_or(PodEnd())};
  }
  auto* stopping = std::get_if<stage::Stopping>(&step.state.stage);
  if (stopping == nullptr || stopping->purpose != StopPurpose::kForRemoval) return {};
  if (!same_run) return OnRestart(step, "it is wanted again, and its removal was cut short");
  stopping->purpose = StopPurpose::kForGood;
  return {};
}

void OnJobEnded(Transition& step, input::JobEnded ended) {
  PodState& state = step.state;
  const auto found = std::ranges::find(state.jobs, ended.id, &ActiveJob::id);
  if (found == state.jobs.end()) return;  // It was cancelled.
  const ActiveJob active = std::move(*found);
  state.jobs.erase(found);

  auto* look = std::get_if<ObservedPod>(&ended.result.yield);
  if (look == nullptr) {
    Follow(step, NoteJobEnd(step, active.job, ended));
  } else if (auto* first = std::get_if<stage::Observing>(&state.stage)) {
    stage::Observing observing = std::move(*first);
    TakeFirstLook(step, std::move(*look), active.since);
    Follow(step, ResumeIfWanted(step, observing));
    for (Input& request : observing.requests) Take(step, std::move(request));
  } else {
    TakeLook(step, std::move(*look), active.since);
  }
}

void Take(Transition& step, Input input) {
  PodState& state = step.state;
  if (auto* ended = std::get_if<input::JobEnded>(&input)) return OnJobEnded(step, std::move(*ended));
  if (auto* update = std::get_if<input::Update>(&input)) {
    const bool resized = NoteAllocation(state, *update->pod);
    if (resized) state.obstacles.Clear(Concern::kResize);
    if (std::exchange(state.pod, update->pod)->spec_json != update->pod->spec_json || resized) {
      state.evidence.edited_at = step.facts.now;
      step.NoteCauseToStop();
      // An ephemeral container may mount a volume that nothing did before.
      DoubtVolumes(step);
    }
    state.preparations.volumes_due = {};
    return state.obstacles.RetryNow(step.facts.now);
  }
  if (std::holds_alternative<input::Sync>(input)) return;
  if (auto* observing = std::get_if<stage::Observing>(&state.stage))
    return observing->requests.push_back(std::move(input));
  if (auto* stop = std::get_if<input::Stop>(&input)) {
    Follow(step, OnStop(step, std::move(*stop)));
  } else if (const auto* park = std::get_if<input::Park>(&input)) {
    Follow(step, OnPark(step, park->parked));
  } else if (!IsBeingRemoved(state)) {
    state.memory.parked = false;
    Follow(step, OnRestart(step, std::move(std::get<input::Restart>(input).why)));
  }
}

}  // namespace

Step Next(PodState state, Input input, const PodFacts& facts) {
  Transition step(state, facts);
  Take(step, std::move(input));
  NoteHealth(step);
  const auto advance = [&step](auto& stage) { return Advance(step, stage); };
  for (size_t arrows = 0; Follow(step, std::visit(advance, state.stage)); ++arrows) {
    PODLOOP_ASSERT(arrows < 2 * std::variant_size_v<Stage>, "the lifecycle goes round in a circle");
  }
  ContinueStops(step);
  return std::move(step).Finish();
}

}  // namespace podloop
