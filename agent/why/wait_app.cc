#include "agent/why/wait_app.h"

#include <fmt/core.h>

#include <algorithm>

namespace podloop::debug {
namespace {

AppProgress StillPending(const AppFacts& facts) { return {Progress::State::kPending, ExplainApp(facts)}; }

AppProgress JudgeStop(const AppFacts& facts) {
  using enum Progress::State;
  if (facts.report.state != AppReport::State::kStopped)
    return {kHopeless, {{Tone::kBad, "Started", "It has been started again, or deleted."}}};
  std::map<PodUid, AppPod> replicas = facts.pods;
  for (const WorkloadReport& workload : facts.report.workloads) {
    if (!workload.runs_to_end) continue;
    for (const PodUid& uid : workload.pods) replicas.erase(uid);
  }
  const bool runs = std::ranges::any_of(replicas, [](const auto& entry) { return entry.second.active; });
  return runs ? StillPending(facts) : AppProgress{kReached};
}

AppProgress JudgeJobs(const AppFacts& facts) {
  using enum Progress::State;
  bool at_work = false;
  for (const WorkloadReport& workload : facts.report.workloads) {
    if (workload.kind == WorkloadKind::kCronJob) continue;
    if (auto failure = ExplainFailedJob(facts, workload)) return {kHopeless, {std::move(*failure)}};
    at_work = at_work || IsAtWork(workload);
  }
  return at_work ? StillPending(facts) : AppProgress{kReached};
}

// Nothing while the revision may yet be Ready.
std::optional<AppProgress> JudgeLoss(const AppFacts& facts, int number) {
  using enum AppRevision::Outcome;
  const AppReport& report = facts.report;
  const AppRevision* revision = FindRevision(report, number);
  const bool overtaken = number < report.wanted && number != report.running;
  if (revision == nullptr || revision->outcome == kReady) {
    if (!overtaken) return std::nullopt;
    return AppProgress{Progress::State::kHopeless, {ExplainLostRelease(facts, {number, kSuperseded})}};
  }
  if (report.state == AppReport::State::kFailed && number == report.wanted)
    return AppProgress{Progress::State::kHopeless, ExplainApp(facts)};
  if (revision->outcome == kOpen) return std::nullopt;
  return AppProgress{Progress::State::kHopeless,
                     {ExplainLostRelease(facts, *revision)},
                     report.state == AppReport::State::kGoingBack && number == report.wanted};
}

}  // namespace

AppProgress JudgeApp(const AppFacts& facts, const AppGoal& goal) {
  using enum Progress::State;
  using enum AppGoal::Kind;
  const AppReport& report = facts.report;
  if (goal.kind == kGone) return StillPending(facts);
  if (goal.kind == kStopped) return JudgeStop(facts);

  int number = goal.revision;
  if (number == 0) {
    if (auto invalid = ExplainAppFolder(facts)) return {kHopeless, {std::move(*invalid)}};
    const AppRevision* newest = FindRevision(report, report.wanted);
    // After a rollback, what the operator waits for is the revision that they chose.
    const bool called_off = newest != nullptr && (newest->outcome == AppRevision::Outcome::kRolledBack ||
                                                  newest->outcome == AppRevision::Outcome::kSuperseded);
    number = called_off && report.running != 0 ? report.running : report.wanted;
  }
  const AppRevision* revision = FindRevision(report, number);
  if (goal.kind == kReleased && revision != nullptr && revision->outcome == AppRevision::Outcome::kReady)
    return {kReached};
  if (report.state == AppReport::State::kReady && report.running == number &&
      (revision == nullptr || revision->outcome != AppRevision::Outcome::kOpen))
    return goal.kind == kFinished ? JudgeJobs(facts) : AppProgress{kReached};
  if (report.state == AppReport::State::kStopped || report.state == AppReport::State::kDeleting)
    return {kHopeless, {ExplainApp(facts).front()}};
  if (auto lost = number != 0 ? JudgeLoss(facts, number) : std::nullopt) return std::move(*lost);
  return StillPending(facts);
}

std::vector<Step> StepsOf(const AppFacts& facts) {
  using enum AppReport::State;
  const AppReport& report = facts.report;
  std::vector<Step> steps;
  const auto add = [&](std::string_view key, std::string text) {
    steps.push_back({fmt::format("{} {} {}", report.wanted, report.running, key), std::move(text)});
  };
  if (report.state == kChecking) return steps;
  if (report.state == kRolling) {
    // Its detail would repeat the lines of the workloads.
    add("rolling", fmt::format("Revision {} is rolling out.", report.running));
  } else if (report.state != kReady && report.state != kStopped) {
    const std::string cause = ExplainApp(facts).front().cause;
    add(report.state == kDegraded ? "degraded" : cause, cause);
  }
  if (report.state == kGoingBack) add("back", fmt::format("Going back to revision {}.", report.running));
  if (report.state == kWaiting || report.state == kDeleting) return steps;
  const AppRevision* wanted = FindRevision(report, report.wanted);
  for (const WorkloadReport& workload : report.workloads) {
    const bool ended_earlier =
        wanted != nullptr && !workload.jobs.empty() && workload.jobs.back().ended_at < wanted->created_at;
    if ((report.state == kHooks || ended_earlier) && !IsAtWork(workload)) continue;
    if (const std::string standing = Standing(facts, workload); !standing.empty()) {
      const std::string text = fmt::format("{}: {}", Title(workload), standing);
      add(text, text);
    }
    const AppPod* pod = WorstPod(facts, workload);
    if (pod != nullptr && pod->finding.tone == Tone::kBad && (!workload.runs_to_end || IsAtWork(workload)))
      add(pod->name + " " + pod->finding.reason, fmt::format("Pod {}/{}: {}", pod->ns, pod->name, pod->finding.cause));
  }
  return steps;
}

}  // namespace podloop::debug
