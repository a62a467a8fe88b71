#include "agent/apps/plan/jobs.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "agent/apps/plan/names.h"

namespace podloop::apps {
namespace {

using Action = JobRules::FailureRule::Action;

constexpr Duration kFirstJobBackOff = 10s;
constexpr Duration kLongestJobBackOff = 10min;
constexpr size_t kKeptEndedPods = 10;  // For each run.
constexpr size_t kRememberedRuns = 500;

Action ActionFor(const JobRules& rules, const PodFacts& facts) {
  for (const JobRules::FailureRule& rule : rules.failure_rules) {
    const auto matches = [&](const auto& exit) {
      return (rule.container.empty() || rule.container == exit.first) &&
             (std::ranges::count(rule.exit_codes, exit.second) > 0) == rule.among;
    };
    if (rule.on_disruption ? facts.disrupted : std::ranges::any_of(facts.exit_codes, matches)) return rule.action;
  }
  return Action::kCount;
}

bool IsAtWork(const Turn& turn, const AppPod& pod) { return !pod.counted && !turn.FactsOf(pod).end; }

void CountEnd(Turn& turn, JobRun& run, AppPod& pod) {
  const PodFacts& facts = turn.FactsOf(pod);
  pod.counted = true;
  if (facts.end == Phase::kSucceeded) {
    ++run.succeeded;
    run.setbacks = 0;
    if (pod.index) run.done_indexes.insert(*pod.index);
    return;
  }
  ++run.setbacks;
  run.setback_at = turn.scene().wall_now;
  const Action action = ActionFor(*turn.WorkloadOf(pod).job, facts);
  if (action != Action::kIgnore) ++run.failed;
  if (action == Action::kFailJob && run.IsOpen()) {
    FailRun(turn, run, fmt::format("pod {} failed in a way that its podFailurePolicy does not retry", pod.name));
  }
}

// Of a run's active pods.
struct Tally {
  int active = 0;
  int succeeding = 0;
  bool all_known = true;
  // These two are for restartPolicy OnFailure.
  int64_t restarts = 0;
  bool between_attempts = false;
};

Tally TallyOf(const Turn& turn, const std::vector<AppPod*>& pods, const Workload& job) {
  Tally tally;
  for (const AppPod* pod : pods) {
    if (!pod->IsActive()) continue;
    ++tally.active;
    const PodFacts& facts = turn.FactsOf(*pod);
    if (facts.succeeding) ++tally.succeeding;
    tally.all_known &= facts.known;
    if (job.pod->spec.restart_policy != RestartPolicy::kOnFailure) continue;
    tally.restarts += facts.failures;
    tally.between_attempts |= facts.failures > facts.restarts;
  }
  return tally;
}

// As the end of a sentence; empty if none is known.
std::string LastExitOf(const Turn& turn, const std::vector<AppPod*>& pods) {
  for (const AppPod* pod : std::views::reverse(pods)) {
    const std::map<std::string, int>& codes = turn.FactsOf(*pod).exit_codes;
    if (codes.empty()) continue;
    return fmt::format("; container {} of pod {} exited with {}", codes.begin()->first, pod->name,
                       codes.begin()->second);
  }
  return "";
}

bool IsShown(Turn& turn, const JobRun& run) {
  const AppState& state = turn.state();
  if (run.scheduled) return true;
  // A failed hook's log is what explains the failure.
  if (run.revision == state.folder_revision) return true;
  return std::ranges::any_of(std::array{state.next, state.running, state.whole}, [&](int revision) {
    const Workload* job = revision == 0 ? nullptr : turn.BlueprintOf(revision).Find(run.workload);
    return job != nullptr && job->job && RunIdOf(*job) == run.id;
  });
}

// For a version of a Job that is no longer asked for. Waiting for pods that do no work might never end.
void GiveUpIfIdle(Turn& turn, JobRun& run) {
  for (AppPod* pod : turn.PodsOf(run)) pod->leaving |= turn.FactsOf(*pod).stopped;
  if (run.IsOpen() && AreAllPods(turn, run, &PodFacts::stuck)) {
    FailRun(turn, run, "it was changed or dropped while its pods did no work");
  }
}

void DisplaceOtherVersions(Turn& turn, const JobRun& run) {
  for (JobRun& other : turn.state().runs) {
    if (other.workload == run.workload && &other != &run && other.revision != turn.state().next)
      GiveUpIfIdle(turn, other);
  }
}

// An earlier version of the Job, or a time that this one has replaced.
bool AwaitsPredecessor(Turn& turn, const JobRun& run) {
  return std::ranges::any_of(turn.state().pods, [&](const AppPod& pod) {
    return pod.workload == run.workload && pod.run != run.id && !pod.counted && (pod.leaving || !run.scheduled);
  });
}

// A pod that no longer exists may have done the work.
bool MayStartInDoubt(Turn& turn, JobRun& run, const AppPod& pod, int at_work) {
  const std::optional<std::vector<Stray>>& strays = turn.scene().strays;
  if (!strays) {
    turn.WakeIn(500ms);
    return false;
  }
  if (std::ranges::count(*strays, turn.UidFor(pod), &Stray::uid) > 0) return true;
  if (at_work == 0) {
    FailRun(turn, run, "the app's record was lost, so it may have run already; change its spec to run it");
  }
  return false;
}

}  // namespace

std::string RunIdOf(const Workload& job) { return job.Title() + " " + job.hash; }

JobRun& RunOf(Turn& turn, const Workload& job, int revision) {
  std::list<JobRun>& runs = turn.state().runs;
  const std::string id = RunIdOf(job);
  const auto found = std::ranges::find(runs, id, &JobRun::id);
  JobRun& run = found != runs.end() ? *found : runs.emplace_back(id, job.Title(), job.name, revision);
  // As in Helm, a hook that has failed gets another chance with the next release.
  if (run.state == JobRun::State::kFailed && job.hook && run.revision < revision) {
    run = {.id = id,
           .workload = run.workload,
           .name = run.name,
           .next_serial = run.next_serial,
           .succeeded = run.succeeded,
           .done_indexes = run.done_indexes};
  }
  // The revision before may have the same Job. If it took the run back, each failure would earn another chance.
  const bool taken_by_next = run.revision != 0 && run.revision == turn.state().next;
  if (run.IsOpen() && !taken_by_next) run.revision = revision;
  return run;
}

void DoubtJobs(AppState& state, const AppSpec& revision) {
  for (const Workload& job : revision.workloads) {
    if (!job.job || job.cron || job.hook || std::ranges::count(state.runs, RunIdOf(job), &JobRun::id) > 0) continue;
    state.runs.push_back({.id = RunIdOf(job), .workload = job.Title(), .name = job.name, .in_doubt = true});
  }
}

bool AreAllPods(const Turn& turn, const JobRun& run, bool PodFacts::* fact) {
  std::vector<AppPod*> pods = turn.PodsOf(run);
  std::erase_if(pods, [](const AppPod* pod) { return !pod->IsActive(); });
  return !pods.empty() && std::ranges::all_of(pods, [&](const AppPod* pod) { return turn.FactsOf(*pod).*fact; });
}

void FailRun(Turn& turn, JobRun& run, std::string cause) {
  run.state = JobRun::State::kFailed;
  run.ended_at = turn.scene().wall_now;
  run.cause = std::move(cause);
  // A hook may run again, so a success while its failure is being stored must still be counted.
  for (AppPod* pod : turn.PodsOf(run)) pod->leaving |= !turn.WorkloadOf(*pod).hook && IsAtWork(turn, *pod);
  turn.Warn("JobFailed", fmt::format("Job {} has failed: {}", run.name, run.cause));
}

void Judge(Turn& turn, JobRun& run) {
  const std::vector<AppPod*> pods = turn.PodsOf(run);
  const bool had_failed = run.state == JobRun::State::kFailed;
  for (AppPod* pod : pods) {
    const PodFacts& facts = turn.FactsOf(*pod);
    if (pod->IsActive() && facts.end) CountEnd(turn, run, *pod);
    if (had_failed && facts.known && !facts.succeeding) pod->leaving |= IsAtWork(turn, *pod);
  }
  if (!run.IsOpen()) return;
  const auto blueprint = turn.scene().blueprints.find(run.revision);
  // It has no pods, and no revision in use has it. Its deadline begins afresh if one has it again.
  if (blueprint == turn.scene().blueprints.end() && pods.empty()) {
    run.started_at = {};
    return;
  }
  const Workload& job = blueprint != turn.scene().blueprints.end() ? *blueprint->second->Find(run.workload)
                                                                   : turn.WorkloadOf(*pods.back());
  const JobRules& rules = *job.job;
  const Tally tally = TallyOf(turn, pods, job);
  // Ends that are about to be counted decide the run.
  if (tally.succeeding > 0 && run.succeeded + tally.succeeding >= rules.completions.value_or(1)) return;
  const bool overdue = rules.active_deadline && run.started_at != WallTime() &&
                       turn.HasLasted("active " + run.id, *rules.active_deadline, run.started_at);

  if (run.succeeded >= rules.completions.value_or(1) && tally.active == 0) {
    run.state = JobRun::State::kSucceeded;
    run.ended_at = turn.scene().wall_now;
    run.done_indexes.clear();
    turn.Tell("Completed", fmt::format("Job {} has succeeded", run.name));
  } else if (run.failed > rules.backoff_limit || (tally.restarts > rules.backoff_limit && tally.between_attempts)) {
    const std::string cause = job.kind == WorkloadKind::kPod
                                  ? "its pod has failed"
                                  : fmt::format("it has reached its backoffLimit of {}", rules.backoff_limit);
    FailRun(turn, run, cause + LastExitOf(turn, pods));
  } else if (overdue && tally.all_known) {
    FailRun(turn, run,
            fmt::format("it was active for longer than its deadline of {}", FormatDuration(*rules.active_deadline)));
  }
}

void StartPods(Turn& turn, JobRun& run) {
  if (!run.IsOpen() || turn.state().stopped) return;
  const Workload& job = *turn.BlueprintOf(run.revision).Find(run.workload);
  const JobRules& rules = *job.job;
  if (rules.suspended || (!rules.completions && run.succeeded > 0)) return;
  if (run.setbacks > 0) {
    const Duration pause = std::min(kFirstJobBackOff * (1 << std::min(run.setbacks - 1, 10)), kLongestJobBackOff);
    if (!turn.HasLasted(fmt::format("setback {} {}", run.id, run.setbacks), pause, run.setback_at)) return;
  }
  int at_work = 0;
  std::set<int> taken;
  for (const AppPod* pod : turn.PodsOf(run)) {
    if (pod->counted) continue;
    ++at_work;
    if (pod->index) taken.insert(*pod->index);
  }
  const int allowed =
      rules.completions ? std::min(rules.parallelism, *rules.completions - run.succeeded) : rules.parallelism;
  if (at_work >= allowed) return;
  if (AwaitsPredecessor(turn, run)) {
    if (!run.scheduled) DisplaceOtherVersions(turn, run);
    return;
  }

  for (int index = 0; at_work < allowed; ++run.next_serial) {
    AppPod pod{.ns = job.ns,
               .name = run.name,
               .workload = run.workload,
               .revision = run.revision,
               .run = run.id,
               .job = run.name,
               .serial = run.next_serial};
    if (rules.indexed) {
      while (taken.contains(index) || run.done_indexes.contains(index)) ++index;
      pod.index = index;
      pod.name += fmt::format("-{}", index);
    }
    const bool bare = job.kind == WorkloadKind::kPod;
    if (!bare) pod.name = GeneratedName(pod.name + "-", fmt::format("{} {}", run.id, pod.serial));
    if (run.in_doubt && !MayStartInDoubt(turn, run, pod, at_work)) return;
    if (turn.Add(std::move(pod))) {
      taken.insert(index);
      ++at_work;
      if (run.started_at == WallTime()) run.started_at = turn.scene().wall_now;
    } else if (bare) {
      return;
    }
  }
}

void ClearFinished(Turn& turn) {
  std::list<JobRun>& runs = turn.state().runs;
  std::vector<std::list<JobRun>::iterator> forgettable;
  for (auto run = runs.begin(); run != runs.end(); ++run) {
    const std::vector<AppPod*> pods = turn.PodsOf(*run);
    if (pods.empty() && runs.size() <= kRememberedRuns) continue;
    const bool shown = IsShown(turn, *run);
    if (pods.empty() && !shown) forgettable.push_back(run);
    if (!shown) GiveUpIfIdle(turn, *run);
    auto ended = static_cast<size_t>(
        std::ranges::count_if(pods, [](const AppPod* pod) { return pod->counted && !pod->leaving; }));
    for (AppPod* pod : pods) {
      if (!pod->counted || pod->leaving) continue;
      const std::optional<Seconds> keep = turn.WorkloadOf(*pod).job->keep_after_end;
      const bool expired = keep && !run->IsOpen() && turn.HasLasted("over " + run->id, *keep, run->ended_at);
      pod->leaving = !shown || expired || ended-- > kKeptEndedPods;
    }
  }
  for (size_t i = 0; i + kRememberedRuns < forgettable.size(); ++i) runs.erase(forgettable[i]);
}

}  // namespace podloop::apps
