#include "agent/apps/plan/cron.h"

#include <fmt/format.h>

#include "agent/apps/plan/jobs.h"

namespace podloop::apps {
namespace {

// Timers do not follow a step of the wall clock.
constexpr Duration kClockLookPeriod = 30s;
constexpr Duration kSpanGap = 3h;
constexpr size_t kKeptSpans = 16;
// Runs that never end would otherwise fill the node.
constexpr int kMostOpenRuns = 10;

bool IsCovered(const CronMarks& marks, WallTime time) {
  return std::ranges::any_of(marks.spans, [&](const auto& span) { return span.first <= time && time <= span.second; });
}

void Cover(CronMarks& marks, const Schedule& schedule, WallTime time) {
  marks.last = time;
  if (IsCovered(marks, time)) return;
  for (auto& [from, to] : marks.spans) {
    if (to < time && (time - to <= kSpanGap || schedule.NextAfter(to) == time)) {
      to = time;
      return;
    }
  }
  if (marks.spans.size() == kKeptSpans) marks.spans.erase(marks.spans.begin());
  marks.spans.emplace_back(time, time);
}

// Such a run might otherwise hold the schedule up for good.
bool IsAbandoned(const Turn& turn, const JobRun& run, const Workload& cron) {
  const bool edited = turn.BlueprintOf(run.revision).Find(run.workload)->hash != cron.hash;
  const bool forbids = cron.cron->concurrency == CronRules::Concurrency::kForbid;
  return (forbids && AreAllPods(turn, run, &PodFacts::stopped)) || (edited && AreAllPods(turn, run, &PodFacts::stuck));
}

// False if it must wait for an earlier run.
bool Fire(Turn& turn, const Workload& cron, int revision, WallTime due) {
  using enum CronRules::Concurrency;
  const std::string title = cron.Title();
  const CronRules::Concurrency policy = cron.cron->concurrency;
  int open = 0;
  for (JobRun& run : turn.state().runs) {
    if (run.workload != title || !run.IsOpen()) continue;
    if (policy == kReplace || IsAbandoned(turn, run, cron))
      FailRun(turn, run, "the next scheduled run has replaced it");
    open += run.IsOpen() ? 1 : 0;
  }
  if (open >= (policy == kForbid ? 1 : kMostOpenRuns)) return false;
  const auto second = std::chrono::floor<Seconds>(due.time_since_epoch()).count();
  const std::string id = fmt::format("{} @{}", title, second);
  if (std::ranges::count(turn.state().runs, id, &JobRun::id) > 0) return true;
  const std::string name = fmt::format("{}-{}", cron.name, second / 60);
  turn.state().runs.push_back({.id = id, .workload = title, .name = name, .revision = revision, .scheduled = true});
  turn.Tell("SuccessfulCreate", fmt::format("CronJob {} has made the Job {}", cron.name, name));
  return true;
}

void Follow(Turn& turn, const Workload& cron, int revision, CronMarks& marks) {
  const CronRules& rules = *cron.cron;
  const WallTime now = turn.scene().wall_now;
  const bool suspended = rules.suspended || turn.state().stopped;
  const std::string terms = suspended ? "suspended" : rules.schedule.text();
  const bool edited = std::exchange(marks.terms, terms) != terms;
  if (suspended) return;
  if (const auto next = rules.schedule.NextAfter(now)) turn.WakeIn(std::min<Duration>(*next - now, kClockLookPeriod));

  const std::optional<WallTime> due = rules.schedule.LatestUpTo(now);
  if (!due) return;
  // Neither an edit nor a clock that is set back fires it.
  if (!edited && *due > marks.last && !IsCovered(marks, *due)) {
    if (rules.starting_deadline && now - *due > std::max(*rules.starting_deadline, 1s)) {
      turn.Warn("MissSchedule", fmt::format("CronJob {} has missed {}", cron.name, FormatTime(*due)));
    } else if (!Fire(turn, cron, revision, *due)) {
      return;
    }
  }
  Cover(marks, rules.schedule, *due);
}

// Newest first, so that the oldest are beyond the limits.
void TendRuns(Turn& turn, const Blueprint* blueprint) {
  std::list<JobRun>& runs = turn.state().runs;
  std::map<std::pair<std::string, JobRun::State>, int> seen;
  for (auto run = runs.end(); run != runs.begin();) {
    if (!(--run)->scheduled) continue;
    const Workload* cron = blueprint != nullptr ? blueprint->Find(run->workload) : nullptr;
    if (cron != nullptr) {
      StartPods(turn, *run);
      const int limit = run->state == JobRun::State::kFailed ? cron->cron->keep_failed : cron->cron->keep_succeeded;
      if (run->IsOpen() || ++seen[{run->workload, run->state}] <= limit) continue;
    }
    const std::vector<AppPod*> pods = turn.PodsOf(*run);
    for (AppPod* pod : pods) {
      const PodFacts& facts = turn.FactsOf(*pod);
      pod->leaving |= pod->counted || facts.stopped || facts.stuck;
    }
    if (pods.empty()) run = runs.erase(run);
  }
}

}  // namespace

void FollowSchedules(Turn& turn) {
  AppState& state = turn.state();
  // A release that may yet go back has no say in them.
  const int revision = state.whole != 0 ? state.whole : state.running;
  const Blueprint* blueprint = revision != 0 ? &turn.BlueprintOf(revision) : nullptr;
  if (blueprint != nullptr) {
    std::erase_if(state.crons, [&](const auto& entry) { return blueprint->Find(entry.first) == nullptr; });
    for (const Workload& workload : blueprint->spec().workloads) {
      if (workload.cron) Follow(turn, workload, revision, state.crons[workload.Title()]);
    }
  }
  TendRuns(turn, blueprint);
}

}  // namespace podloop::apps
