#include "agent/apps/plan/report.h"

#include <fmt/format.h>

#include <ranges>

#include "agent/apps/plan/jobs.h"
#include "agent/apps/plan/revisions.h"

namespace podloop::apps {
namespace {

JobReport DescribeRun(const AppState& state, const JobRun& run, const JobRules& rules) {
  using enum JobReport::State;
  JobReport report{run.name,          kWaiting,       run.succeeded, run.failed,
                   rules.completions, run.started_at, run.ended_at,  run.cause};
  if (!run.IsOpen()) {
    report.state = run.state == JobRun::State::kSucceeded ? kSucceeded : kFailed;
    return report;
  }
  if (run.setbacks > 0) report.cause = "it backs off after a failed pod";
  if (rules.suspended) report.cause = "it is suspended";
  if (state.stopped) report.cause = "the app is stopped";
  for (const AppPod& pod : state.pods) {
    if (pod.workload != run.workload || !pod.IsActive()) continue;
    if (pod.run == run.id) {
      report.state = kRunning;
    } else if (!run.scheduled) {
      report.cause = fmt::format("pod {0} of its earlier version still runs; `podloopctl stop {1}/{0}` ends that",
                                 pod.name, pod.ns);
    }
  }
  if (report.state == kRunning) report.cause.clear();
  return report;
}

bool FollowsRelease(const ReportFacts& facts, const Workload& workload) {
  const AppState& state = facts.state;
  return state.whole != 0 && state.running == state.whole && state.Find(state.whole)->restores == 0 &&
         facts.blueprints.at(state.whole)->Find(workload.Title()) == &workload && workload.hook.*state.PostEvent();
}

WorkloadReport DescribeWorkload(const ReportFacts& facts, const Workload& workload) {
  const std::string title = workload.Title();
  WorkloadReport report{
      .kind = workload.kind, .ns = workload.ns, .name = workload.name, .runs_to_end = workload.job.has_value()};
  for (const AppPod& pod : facts.state.pods) {
    if (pod.workload == title) report.pods.push_back(pod.uid);
  }
  if (!workload.job) {
    const auto found = facts.standings.find(title);
    const Standing standing =
        found != facts.standings.end() ? found->second : Standing{.wanted = workload.replication.replicas};
    report.wanted = facts.state.stopped ? 0 : standing.wanted;
    report.ready = standing.ready;
    report.updated = standing.updated;
    report.fails_in = standing.fails_in;
    return report;
  }
  report.follows_release = FollowsRelease(facts, workload);
  for (const JobRun& run : facts.state.runs) {
    // It is about to get another chance.
    if (report.follows_release && run.state == JobRun::State::kFailed && run.revision < facts.state.whole) continue;
    if (workload.cron ? run.workload == title : run.id == RunIdOf(workload)) {
      report.jobs.push_back(DescribeRun(facts.state, run, *workload.job));
    }
  }
  if (workload.cron) {
    report.schedule = workload.cron->schedule.text();
    if (!workload.cron->suspended && !facts.state.stopped)
      report.next_run = workload.cron->schedule.NextAfter(facts.now);
  }
  return report;
}

std::string WithPodsCause(const ReportFacts& facts, const std::string& title, std::string sentence) {
  for (const AppPod& pod : std::views::reverse(facts.state.pods)) {
    if (pod.workload != title || pod.counted) continue;
    const std::string why = pod.leaving ? "" : facts.explain(pod.uid);
    if (!why.empty()) return fmt::format("{}; pod {}: {}", sentence, pod.name, why);
  }
  return sentence;
}

// The first thing that keeps the running revision from being Ready; empty if there is none.
std::string Shortfall(const ReportFacts& facts) {
  for (const Workload& workload : facts.blueprints.at(facts.state.running)->spec().workloads) {
    if (workload.job) continue;
    const std::string title = workload.Title();
    const auto found = facts.standings.find(title);
    if (found == facts.standings.end()) return title + " has not been looked at yet";
    const Standing& standing = found->second;
    if (facts.state.IsChanging() ? standing.IsDone() : standing.ready >= standing.wanted) continue;
    if (!facts.state.IsChanging()) {
      return WithPodsCause(facts, title,
                           fmt::format("{}: {} of {} pods are Ready", title, standing.ready, standing.wanted));
    }
    return WithPodsCause(
        facts, title,
        fmt::format("{}: {} of {} pods are up to date and available{}", title, standing.available, standing.wanted,
                    standing.held ? ", and it waits for a pod that stops or is stopped" : ""));
  }
  return FirstProblemOf(facts.services);
}

std::string HookUnderWay(const ReportFacts& facts) {
  const Blueprint& next = *facts.blueprints.at(facts.state.next);
  for (const JobRun& run : facts.state.runs) {
    const Workload* hook = run.revision == facts.state.next && run.IsOpen() ? next.Find(run.workload) : nullptr;
    if (hook == nullptr) continue;
    const std::string cause = DescribeRun(facts.state, run, *hook->job).cause;
    return fmt::format("the hook {} {}", run.workload, cause.empty() ? "runs" : "waits: " + cause);
  }
  return "";
}

std::pair<AppReport::State, std::string> Verdict(const ReportFacts& facts) {
  using enum AppReport::State;
  const AppState& state = facts.state;
  if (state.deleting) return {kDeleting, fmt::format("{} of its pods are left", state.pods.size())};
  if (state.stopped) return {kStopped, ""};
  if (state.next != 0 && state.clearances.contains(state.next)) return {kHooks, HookUnderWay(facts)};
  if (state.next != 0) return {facts.obstacle.empty() ? kChecking : kWaiting, facts.obstacle};
  if (state.revisions.empty()) return {kDegraded, "it has no revision yet"};
  if (state.running == 0) return {kFailed, state.revisions.back().cause};
  std::string shortfall = Shortfall(facts);
  if (state.going_back) return {kGoingBack, std::move(shortfall)};
  if (state.running == state.whole) return {shortfall.empty() ? kReady : kDegraded, shortfall};
  return {state.Find(state.running)->outcome == AppRevision::Outcome::kOpen ? kRolling : kFailed, std::move(shortfall)};
}

}  // namespace

std::string FirstProblemOf(std::span<const ServiceReport> services) {
  for (const ServiceReport& service : services) {
    if (!service.problem.empty()) return fmt::format("Service {}/{}: {}", service.ns, service.name, service.problem);
  }
  return "";
}

AppReport Describe(const ReportFacts& facts) {
  const AppState& state = facts.state;
  AppReport report{.wanted = state.next != 0 ? state.next : std::max(state.folder_revision, state.running),
                   .running = state.running,
                   .rollback_target = RollbackTarget(state),
                   .revisions = state.revisions,
                   .services = facts.services};
  std::tie(report.state, report.detail) = Verdict(facts);
  for (const AppPod& pod : state.pods) report.pod_revisions[pod.uid] = pod.revision;

  std::map<std::string, const Workload*> workloads;
  for (const AppPod& pod : state.pods) workloads[pod.workload] = facts.blueprints.at(pod.revision)->Find(pod.workload);
  for (const int revision : {state.running, state.next}) {
    if (revision == 0) continue;
    for (const Workload& workload : facts.blueprints.at(revision)->spec().workloads) {
      const bool early = workload.hook.pre_install || workload.hook.pre_upgrade;
      if (revision == state.running || state.running == 0 || early) workloads[workload.Title()] = &workload;
    }
  }
  for (const auto& [title, workload] : workloads) report.workloads.push_back(DescribeWorkload(facts, *workload));
  return report;
}

}  // namespace podloop::apps
