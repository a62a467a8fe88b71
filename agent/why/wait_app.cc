#include "agent/why/wait_app.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

namespace podloop::debug {
namespace {

AppProgress StillPending(const AppFacts& facts) { return {Progress::State::kPending, ExplainApp(facts)}; }

bool IsHalted(const AppReport& report) {
  return report.state == AppReport::State::kStopped || report.state == AppReport::State::kDeleting;
}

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

AppProgress JudgeJobs(const AppFacts& facts, const std::function<bool(const WorkloadReport&)>& counts) {
  using enum Progress::State;
  bool at_work = false;
  for (const WorkloadReport& workload : facts.report.workloads) {
    if (!counts(workload)) continue;
    if ((workload.follows_release && workload.jobs.empty()) || IsAtWork(workload)) {
      at_work = true;
    } else if (auto failure = ExplainFailedJob(facts, workload)) {
      return {kHopeless, {std::move(*failure)}};
    }
  }
  return at_work ? StillPending(facts) : AppProgress{kReached};
}

AppProgress JudgeHooks(const AppFacts& facts) {
  const AppReport& report = facts.report;
  AppProgress progress = JudgeJobs(facts, &WorkloadReport::follows_release);
  if (progress.state == Progress::State::kReached) return progress;
  Finding& first = progress.findings.front();
  if (progress.state == Progress::State::kHopeless) {
    first.reason = "HookFailed";
    first.next = fmt::format(
        "Revision {} stays, and the hook runs again with the next release.{}", report.running,
        report.rollback_target != 0 ? fmt::format(" `podloopctl rollback app/{}` goes back.", report.name) : "");
  } else if (IsHalted(report)) {
    progress.state = Progress::State::kHopeless;
  } else {
    first = {Tone::kBusy, "AwaitsHook",
             fmt::format("Revision {} has been released, and the hooks that follow it go on.", report.running)};
  }
  return progress;
}

AppProgress JudgeWorkload(const AppFacts& facts, const AppGoal& goal) {
  using enum Progress::State;
  const std::vector<WorkloadReport>& workloads = facts.report.workloads;
  const auto found = std::ranges::find(workloads, goal.workload, Title);
  if (found == workloads.end())
    return {kHopeless, {{Tone::kBad, "NotFound", fmt::format("The app has no {} any more.", goal.workload)}}};
  if (!found->runs_to_end) {
    if (goal.kind == AppGoal::Kind::kFinished)
      return {kHopeless, {{Tone::kBad, "NeverFinishes", "It never finishes, because it is not a Job."}}};
    return found->ready >= found->wanted ? AppProgress{kReached} : StillPending(facts);
  }
  if (!found->jobs.empty() || found->follows_release)
    return JudgeJobs(facts, [&](const WorkloadReport& each) { return &each == &*found; });
  if (found->kind == WorkloadKind::kCronJob) return StillPending(facts);
  return {kHopeless, {{Tone::kBad, "NeverFinishes", "It does not run with this revision."}}};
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
  const bool was_ready = revision != nullptr && revision->outcome == AppRevision::Outcome::kReady;
  const bool runs = report.running == number;
  const bool is_ready = runs && report.state == AppReport::State::kReady &&
                        (revision == nullptr || revision->outcome != AppRevision::Outcome::kOpen);
  if (!goal.workload.empty() && (is_ready || (was_ready && runs && report.state == AppReport::State::kDegraded)))
    return JudgeWorkload(facts, goal);
  if (goal.kind == kFinished && is_ready)
    return JudgeJobs(facts, [](const WorkloadReport& each) { return each.kind != WorkloadKind::kCronJob; });
  if (is_ready || (goal.kind == kReleased && was_ready))
    return goal.hooks && runs ? JudgeHooks(facts) : AppProgress{kReached};
  if (IsHalted(report) || (report.refused && number == report.wanted)) return {kHopeless, {ExplainApp(facts).front()}};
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
  switch (report.state) {
    case kChecking: return steps;
    case kWaiting:
    case kDeleting:
    case kHooks:
    case kFailed:
      if (report.state != kDeleting || !facts.pods.empty()) {
        const std::string cause = ExplainApp(facts).front().cause;
        add(cause, cause);
      }
      if (report.state == kWaiting || report.state == kDeleting) return steps;
      break;
    // Their details would repeat the lines of the workloads, or the last word.
    case kRolling: add("rolling", fmt::format("Revision {} is rolling out.", report.running)); break;
    case kGoingBack: add("back", fmt::format("Going back to revision {}.", report.running)); break;
    case kReady:
    case kDegraded:
    case kStopped: break;
  }
  for (const ServiceReport& service : report.services) {
    const std::string text = fmt::format("Service {}/{}: {}", service.ns, service.name, service.problem);
    if (!service.problem.empty()) add(text, text);
  }
  const AppRevision* wanted = FindRevision(report, report.wanted);
  for (const WorkloadReport& workload : report.workloads) {
    const bool ended_earlier =
        wanted != nullptr && !workload.jobs.empty() && workload.jobs.back().ended_at < wanted->created_at;
    if ((report.state == kHooks || ended_earlier) && !IsAtWork(workload)) continue;
    if (const std::string standing = Standing(facts, workload); !standing.empty()) {
      const std::string text = fmt::format("{}: {}", Title(workload), standing);
      add(text, text);
      steps.back().workload = Title(workload);
      steps.back().at_rest = !workload.runs_to_end && workload.ready >= workload.wanted && !IsMixed(facts, workload);
    }
    const AppPod* pod = WorstPod(facts, workload);
    if (pod != nullptr && pod->finding.tone == Tone::kBad && (!workload.runs_to_end || IsAtWork(workload)))
      add(pod->name + " " + pod->finding.reason, fmt::format("Pod {}/{}: {}", pod->ns, pod->name, pod->finding.cause));
  }
  return steps;
}

std::vector<Step> WithoutUntouched(std::vector<Step> steps, std::set<std::string>& stirred) {
  for (const Step& step : steps) {
    if (!step.at_rest) stirred.insert(step.workload);
  }
  std::erase_if(steps, [&](const Step& step) { return !stirred.contains(step.workload); });
  return steps;
}

}  // namespace podloop::debug
