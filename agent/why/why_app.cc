#include "agent/why/why_app.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "base/words.h"

namespace podloop::debug {
namespace {

constexpr size_t kQuotedAppErrors = 5;

std::string AppCommand(const AppFacts& facts, std::string_view verb) {
  return fmt::format("`podloopctl {} app/{}`", verb, facts.report.name);
}

// "<lead>: <detail>.", or the lead alone.
std::string WithDetail(std::string_view lead, std::string_view detail) {
  detail = Trim(detail);
  if (detail.empty()) return std::string(lead) + ".";
  return fmt::format("{}: {}{}", lead, detail, detail.ends_with('.') ? "" : ".");
}

std::string WhatRunsMeanwhile(const AppReport& report) {
  return report.running == 0 || report.running == report.wanted
             ? "Nothing starts until then."
             : fmt::format("Revision {} runs on unchanged until then.", report.running);
}

std::string WhatADeadlineBrings(const AppReport& report) {
  std::optional<Duration> soonest;
  for (const WorkloadReport& workload : report.workloads) {
    if (workload.fails_in && (!soonest || *workload.fails_in < *soonest)) soonest = workload.fails_in;
  }
  if (!soonest) return "";
  return fmt::format(
      "The release fails in {} unless it gets further{}.", words::Roughly(*soonest),
      report.rollback_target != 0 ? fmt::format(", and revision {} comes back", report.rollback_target) : "");
}

std::string HowToTakeBack(const AppFacts& facts) {
  const AppReport& report = facts.report;
  const std::string stays = fmt::format("The files stay in {}, and are released if that is mended. {}", facts.folder,
                                        WhatRunsMeanwhile(report));
  if (report.running == 0) return fmt::format("{} `podloopctl delete {}` takes them back.", stays, report.name);
  return stays + " To take them back, apply the earlier files" +
         (report.rollback_target != 0 ? "; " + AppCommand(facts, "rollback") + " calls the release off." : ".");
}

std::string PodsLeft(const AppFacts& facts) {
  const auto left = static_cast<int64_t>(facts.pods.size());
  return left == 0 ? "" : fmt::format("{} {} left", words::Count(left, "pod"), left == 1 ? "is" : "are");
}

Finding ExplainAppState(const AppFacts& facts) {
  using enum AppReport::State;
  const AppReport& report = facts.report;
  const auto said = [&](std::string_view what, int revision) {
    return WithDetail(fmt::format("Revision {} {}", revision, what), report.detail);
  };
  const AppRevision* wanted = FindRevision(report, report.wanted);
  switch (report.state) {
    case kReady: return {Tone::kGood, "Ready", fmt::format("Revision {} is Ready.", report.running)};
    case kDegraded:
      if (report.running != 0) return {Tone::kBad, "Degraded", said("is not Ready", report.running)};
      return ExplainAppFolder(facts).value_or(
          Finding{Tone::kBusy, "NoRevision", WithDetail("It has no revision that runs", report.detail)});
    case kChecking: return {Tone::kBusy, "ReleaseChecking", said("is being checked", report.wanted)};
    case kWaiting:
      if (report.refused)
        return {Tone::kBad, "ReleaseRefused", said("is refused", report.wanted), {}, HowToTakeBack(facts)};
      return {Tone::kBusy, "ReleaseWaiting", said("waits", report.wanted), {}, WhatRunsMeanwhile(report)};
    case kHooks: return {Tone::kBusy, "Hooks", said("runs its hooks", report.wanted), {}, WhatRunsMeanwhile(report)};
    case kRolling:
      return {Tone::kBusy, "Rolling", said("is rolling out", report.running), {}, WhatADeadlineBrings(report)};
    case kGoingBack:
    case kFailed:
      if (wanted != nullptr && wanted->outcome != AppRevision::Outcome::kOpen &&
          wanted->outcome != AppRevision::Outcome::kReady)
        return ExplainLostRelease(facts, *wanted);
      if (report.state == kGoingBack) return {Tone::kBusy, "GoingBack", said("is coming back", report.running)};
      return {Tone::kBad, "ReleaseFailed", said("has failed", report.wanted)};
    case kStopped:
      return {Tone::kBusy,
              "Stopped",
              "It has been stopped, so it runs no replicas, starts no Job and takes no release.",
              {},
              AppCommand(facts, "start") + " starts it again."};
    case kDeleting: break;
  }
  return {Tone::kBusy, "Deleting", WithDetail("It is being deleted", PodsLeft(facts)), {}, "Its claims stay."};
}

// Leads on from a finding about a workload to the pod's own.
Finding WithPod(Finding finding, const AppPod* pod) {
  if (pod == nullptr) return finding;
  finding.evidence.push_back(fmt::format("pod {}: {}", pod->name, pod->finding.cause));
  finding.evidence.insert(finding.evidence.end(), pod->finding.evidence.begin(), pod->finding.evidence.end());
  finding.output = pod->finding.output;
  finding.next = Trim(fmt::format("{} `podloopctl describe {}/{}` shows the pod.", pod->active ? pod->finding.next : "",
                                  pod->ns, pod->name));
  if (pod->finding.tone == Tone::kBad) finding.tone = Tone::kBad;
  return finding;
}

std::optional<Finding> ExplainWorkload(const AppFacts& facts, const WorkloadReport& workload) {
  const AppPod* pod = WorstPod(facts, workload);
  const std::string cause = WithDetail(Title(workload), Standing(facts, workload));
  if (IsAtWork(workload)) return WithPod({Tone::kBusy, "JobRunning", cause}, pod);
  if (workload.runs_to_end) return ExplainFailedJob(facts, workload);
  if (facts.report.state == AppReport::State::kStopped && (pod == nullptr || !pod->active)) return std::nullopt;
  if (pod == nullptr && workload.ready >= workload.wanted) return std::nullopt;
  return WithPod({Tone::kBusy, "WorkloadNotReady", cause}, pod);
}

std::string JobStanding(const JobReport& job) {
  std::string text(Name(job.state));
  if (job.completions.value_or(1) > 1) text += fmt::format(", {} of {} done", job.succeeded, *job.completions);
  if (job.failed > 0) text += fmt::format(", {}", words::Count(job.failed, "failure"));
  return job.cause.empty() ? text : fmt::format("{} ({})", text, job.cause);
}

bool IsUnderWay(const JobReport& job) {
  return job.state == JobReport::State::kWaiting || job.state == JobReport::State::kRunning;
}

}  // namespace

std::vector<Finding> ExplainApp(const AppFacts& facts) {
  using enum AppRevision::Outcome;
  const AppReport& report = facts.report;
  std::vector<Finding> findings{ExplainAppState(facts)};
  const auto add = [&findings](std::optional<Finding> finding) {
    if (finding && std::ranges::count(findings, finding->cause, &Finding::cause) == 0)
      findings.push_back(std::move(*finding));
  };
  if (const AppRevision* wanted = FindRevision(report, report.wanted);
      wanted != nullptr && (wanted->outcome == kFailed || wanted->outcome == kRolledBack))
    add(ExplainLostRelease(facts, *wanted));
  if (facts.folder_problem.empty()) {
    add(ExplainAppFolder(facts));
  } else {
    add(Finding{Tone::kBad,
                "SourceUnreadable",
                "The apps' folder cannot be read.",
                {facts.folder_problem},
                "Each app goes on as it is until it can."});
  }
  for (const WorkloadReport& workload : report.workloads) add(ExplainWorkload(facts, workload));
  for (const ServiceReport& service : report.services) {
    if (service.problem.empty()) continue;
    add(Finding{Tone::kBad,
                "ServiceNotForwarded",
                fmt::format("Service {}/{} is not forwarded as it asks.", service.ns, service.name),
                {service.problem},
                "`podloopctl doctor` checks what Services need."});
  }
  return findings;
}

Finding ExplainLostRelease(const AppFacts& facts, const AppRevision& revision) {
  const AppReport& report = facts.report;
  const std::string subject = fmt::format("Revision {}", revision.number);
  if (revision.outcome == AppRevision::Outcome::kSuperseded) {
    return {Tone::kBad,
            "Superseded",
            subject + " was superseded by another release before it was Ready.",
            {},
            AppCommand(facts, "wait") + " follows the newest."};
  }
  const bool replaced = report.running != 0 && report.running != revision.number;
  Finding finding{Tone::kBad, replaced ? "Reverted" : "ReleaseFailed",
                  WithDetail(subject + " has failed", revision.cause)};
  if (revision.outcome == AppRevision::Outcome::kRolledBack)
    finding = {Tone::kBad, "RolledBack", subject + " was rolled back."};
  for (const ReleaseEvidence& evidence : revision.evidence) {
    const bool quoted = facts.for_root && finding.output.empty() && !evidence.log.empty();
    if (quoted) finding.output = evidence.log;
    // The cause says already what held up a container that did not exit.
    const std::string container = fmt::format("container {} of pod {}", evidence.container, evidence.pod);
    if (evidence.exit_code) {
      finding.evidence.push_back(fmt::format("{} exited {}{}", container, *evidence.exit_code,
                                             quoted && revision.evidence.size() > 1 ? "; its output follows" : ""));
    } else if (quoted) {
      finding.evidence.push_back("the last lines of " + container);
    }
  }
  const std::string now = !replaced ? "There is no earlier revision to go back to."
                          : report.state == AppReport::State::kGoingBack
                              ? fmt::format("The app is going back to revision {}.", report.running)
                              : fmt::format("Revision {} runs instead.", report.running);
  finding.next = fmt::format("{} The next apply, or an edit of its folder, makes a new release. {} shows what changed.",
                             now, AppCommand(facts, "history"));
  return finding;
}

std::optional<Finding> ExplainAppFolder(const AppFacts& facts) {
  if (!HasErrors(facts.report.problems)) return std::nullopt;
  Finding finding{Tone::kBad,
                  "InvalidApp",
                  "Its folder has an error, so no release is made of it.",
                  {},
                  fmt::format("Nothing changes until it is mended. `podloopctl validate --app {}` lists every error.",
                              facts.folder)};
  for (const Problem& problem : facts.report.problems) {
    if (problem.severity == Severity::kError && finding.evidence.size() < kQuotedAppErrors)
      finding.evidence.push_back(Describe(problem));
  }
  return finding;
}

std::optional<Finding> ExplainFailedJob(const AppFacts& facts, const WorkloadReport& workload) {
  if (workload.jobs.empty() || workload.jobs.back().state != JobReport::State::kFailed) return std::nullopt;
  const JobReport& job = workload.jobs.back();
  const std::string subject = (workload.kind == WorkloadKind::kCronJob ? "The last run of " : "") + Title(workload);
  Finding finding{Tone::kBad, "JobFailed", WithDetail(subject + " has failed", job.cause)};
  if (job.ended_at != WallTime()) finding.evidence.push_back("it ended at " + words::Clock(job.ended_at, facts.wall));
  return WithPod(std::move(finding), WorstPod(facts, workload));
}

const AppPod* WorstPod(const AppFacts& facts, const WorkloadReport& workload) {
  const AppPod* worst = nullptr;
  for (const PodUid& uid : workload.pods) {
    const auto found = facts.pods.find(uid);
    if (found == facts.pods.end()) continue;
    // One that has been replaced is no fault of a workload that is whole.
    if (found->second.leaving && workload.wanted > 0 && workload.ready >= workload.wanted) continue;
    const Tone tone = found->second.finding.tone;
    if (tone == Tone::kBad || (tone == Tone::kBusy && worst == nullptr && !found->second.leaving))
      worst = &found->second;
  }
  return worst;
}

const AppRevision* FindRevision(const AppReport& report, int number) {
  const auto found = std::ranges::find(report.revisions, number, &AppRevision::number);
  return found != report.revisions.end() ? &*found : nullptr;
}

std::string Title(const WorkloadReport& workload) {
  return fmt::format("{} {}/{}", Name(workload.kind), workload.ns, workload.name);
}

std::string Standing(const AppFacts& facts, const WorkloadReport& workload) {
  if (!workload.runs_to_end) {
    const std::string wanted = words::Count(workload.wanted, "pod");
    if (!IsMixed(facts, workload)) return fmt::format("{} of {} Ready", workload.ready, wanted);
    return fmt::format("{} of {} updated, {} Ready (old and new)", workload.updated, wanted, workload.ready);
  }
  if (const auto job = std::ranges::find_if(workload.jobs, IsUnderWay); job != workload.jobs.end())
    return JobStanding(*job);
  return workload.jobs.empty() || workload.kind == WorkloadKind::kCronJob ? "" : JobStanding(workload.jobs.back());
}

bool IsMixed(const AppFacts& facts, const WorkloadReport& workload) {
  if (facts.report.state == AppReport::State::kStopped) return false;
  const int64_t staying = std::ranges::count_if(workload.pods, [&](const PodUid& uid) {
    const auto found = facts.pods.find(uid);
    return found != facts.pods.end() && !found->second.leaving;
  });
  return staying > workload.updated || workload.ready > workload.updated;
}

bool IsAtWork(const WorkloadReport& workload) { return std::ranges::any_of(workload.jobs, IsUnderWay); }

std::string_view Name(AppReport::State state) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"Ready", "Degraded", "Checking", "Waiting", "Hooks", "Rolling", "GoingBack", "Failed", "Stopped", "Deleting"});
  return kNames[static_cast<size_t>(state)];
}

std::string_view Name(AppRevision::Outcome outcome) {
  constexpr auto kNames = std::to_array<std::string_view>({"open", "ready", "failed", "rolled-back", "superseded"});
  return kNames[static_cast<size_t>(outcome)];
}

std::string_view Name(JobReport::State state) {
  constexpr auto kNames = std::to_array<std::string_view>({"waiting", "running", "succeeded", "failed"});
  return kNames[static_cast<size_t>(state)];
}

}  // namespace podloop::debug
