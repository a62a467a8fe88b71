#include "agent/apps/plan/plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "agent/apps/plan/cron.h"
#include "agent/apps/plan/jobs.h"
#include "agent/apps/plan/revisions.h"
#include "agent/apps/plan/rollouts.h"

namespace podloop::apps {
namespace {

std::vector<PodUid> NewestFirst(const std::vector<AppPod*>& pods) {
  std::vector<PodUid> uids;
  for (const AppPod* pod : pods) uids.insert(uids.begin(), pod->uid);
  return uids;
}

// Runs the chosen hooks one after another, as Helm does. Gives the first that has not succeeded.
const JobRun* RunHooks(Turn& turn, int revision, bool HelmHook::* event) {
  if (turn.state().At(revision).restores != 0) return nullptr;
  std::vector<const Workload*> hooks;
  for (const Workload& workload : turn.BlueprintOf(revision).spec().workloads) {
    if (workload.job && workload.hook.*event) hooks.push_back(&workload);
  }
  std::ranges::sort(hooks, {},
                    [](const Workload* hook) { return std::tie(hook->hook.weight, hook->name, hook->ns, hook->kind); });
  for (const Workload* hook : hooks) {
    JobRun& run = RunOf(turn, *hook, revision);
    StartPods(turn, run);
    if (run.state != JobRun::State::kSucceeded) return &run;
  }
  return nullptr;
}

void AdvanceNext(Turn& turn) {
  AppState& state = turn.state();
  const int next = state.next;
  if (next == 0 || state.stopped || !state.clearances.contains(next)) return;
  const JobRun* hook = RunHooks(turn, next, state.first_whole == 0 ? &HelmHook::pre_install : &HelmHook::pre_upgrade);
  if (hook == nullptr) {
    Activate(state);
    turn.Tell("Releasing", fmt::format("revision {} rolls out", next));
  } else if (!hook->IsOpen()) {
    CallOff(state, AppRevision::Outcome::kFailed,
            fmt::format("the hook {} has failed: {}", hook->workload, hook->cause));
    turn.step().failures.push_back({next, NewestFirst(turn.PodsOf(*hook))});
  }
}

void RunWorkloads(Turn& turn) {
  AppState& state = turn.state();
  RetireDropped(turn);
  for (const Workload& workload : turn.BlueprintOf(state.running).spec().workloads) {
    if (!workload.job) {
      Replicas replicas(turn, workload);
      workload.kind == WorkloadKind::kStatefulSet ? RollStatefulSet(replicas) : RollDeployment(replicas);
      turn.step().standings[workload.Title()] = replicas.Finish();
    } else if (!workload.cron && !workload.hook) {
      StartPods(turn, RunOf(turn, workload, state.running));
    }
  }
  if (state.running != state.whole) return;
  RunHooks(turn, state.whole, state.PostEvent());
}

// As in Kubernetes, each further pod that becomes available buys the whole deadline again.
bool HasStalled(Turn& turn, const Workload& workload, Standing& standing) {
  Timings::Progress& progress = turn.step().timings.progress[workload.Title()];
  const TimePoint now = turn.scene().trial_now;
  if (progress.stalled_at) progress.stalled += now - *std::exchange(progress.stalled_at, std::nullopt);
  if (standing.available > progress.best) progress = {.best = standing.available};
  if (standing.IsDone() || standing.held) return false;
  progress.stalled_at = now;
  // The time in which a pod proves itself is not held against it.
  standing.fails_in =
      workload.replication.progress_deadline + (standing.proving ? kProofAfterCrash : 0s) - progress.stalled;
  turn.WakeIn(std::max<Duration>(*standing.fails_in, 100ms));
  return *standing.fails_in <= 0s;
}

void FailRelease(Turn& turn, const Workload& workload) {
  AppState& state = turn.state();
  std::vector<AppPod*> suspects = turn.ReplicasOf(workload.Title());
  std::erase_if(suspects, [](const AppPod* pod) { return pod->leaving; });
  // What an old pod has been through says nothing about the new ones.
  const auto is_new = [&](const AppPod* pod) { return pod->revision == state.running; };
  if (std::ranges::any_of(suspects, is_new)) std::erase_if(suspects, std::not_fn(is_new));
  std::ranges::sort(suspects, {}, [&](const AppPod* pod) {
    const PodFacts& facts = turn.FactsOf(*pod);
    return std::tuple(!facts.ready || facts.restarts > 0, !facts.ready, pod->name);
  });
  turn.step().failures.push_back({state.running, NewestFirst(suspects)});
  GoBack(state, turn.scene().blueprints, AppRevision::Outcome::kFailed,
         fmt::format("{} was not Ready within {}", workload.Title(),
                     FormatDuration(workload.replication.progress_deadline)));
}

// No workload serves without the rules, so the shortest of their deadlines counts.
void AwaitServices(Turn& turn) {
  AppState& state = turn.state();
  std::vector<Duration> deadlines;
  for (const Workload& workload : turn.BlueprintOf(state.running).spec().workloads) {
    if (!workload.job) deadlines.push_back(workload.replication.progress_deadline);
  }
  const Duration deadline = deadlines.empty() ? Replication().progress_deadline : std::ranges::min(deadlines);
  if (!turn.HasLasted(fmt::format("services {}", state.running), deadline)) return;
  turn.step().failures.push_back({state.running, {}});
  GoBack(
      state, turn.scene().blueprints, AppRevision::Outcome::kFailed,
      fmt::format("its Services did not work within {}; {}", FormatDuration(deadline), turn.scene().service_problem));
}

void JudgeRelease(Turn& turn) {
  AppState& state = turn.state();
  Timings& timings = turn.step().timings;
  if (!state.IsChanging() || std::exchange(timings.progress_of, state.running) != state.running)
    timings.progress.clear();
  if (!state.IsChanging()) return;
  const bool on_trial = state.going_back || state.At(state.running).outcome == AppRevision::Outcome::kOpen;
  const bool forwards = turn.scene().service_problem.empty();
  // No status changes when the rules work again.
  if (!forwards) turn.WakeIn(1s);
  if (!forwards && on_trial && !state.going_back) return AwaitServices(turn);
  bool done = true;
  for (const Workload& workload : turn.BlueprintOf(state.running).spec().workloads) {
    if (workload.job) continue;
    Standing& standing = turn.step().standings[workload.Title()];
    done &= standing.IsDone();
    if (!on_trial || !HasStalled(turn, workload, standing)) continue;
    // There is nothing further back to go to.
    if (!std::exchange(state.going_back, false)) FailRelease(turn, workload);
    return;
  }
  if (!done) return;
  if (!forwards) {
    // With its pods back, the app is no longer changing. It is degraded.
    state.going_back = false;
    return;
  }
  if (!std::exchange(state.going_back, false)) Complete(state, turn.scene().wall_now);
  turn.Tell("Released", fmt::format("revision {} is Ready", state.running));
}

}  // namespace

Step Plan(AppState state, Timings timings, const Scene& scene) {
  Turn turn(std::move(state), std::move(timings), scene);
  AppState& app = turn.state();
  if (app.deleting) {
    for (AppPod& pod : app.pods) pod.leaving = true;
    return std::move(turn).Finish();
  }
  for (JobRun& run : app.runs) Judge(turn, run);
  const int was_running = app.running;
  AdvanceNext(turn);
  if (app.stopped) {
    ParkReplicas(turn);
    turn.step().timings.progress.clear();
  } else if (app.running != 0) {
    const auto count_leaving = [&] { return std::ranges::count_if(app.pods, &AppPod::leaving); };
    const auto were_leaving = count_leaving();
    RunWorkloads(turn);
    // The kernel has yet to hear of a new revision's Services, or of a pod that has just been let go.
    if (app.running == was_running && count_leaving() == were_leaving) JudgeRelease(turn);
  }
  FollowSchedules(turn);
  ClearFinished(turn);
  TrimHistory(app);
  return std::move(turn).Finish();
}

}  // namespace podloop::apps
