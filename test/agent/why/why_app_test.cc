#include "agent/why/wait_app.h"
#include "test/support/catch.h"

namespace podloop::debug {
namespace {

using AppState = AppReport::State;
using Fate = AppRevision::Outcome;

// Revision 1 has been Ready, and revision 2 has come after it.
AppFacts Shop(AppState state, int running, Fate second) {
  AppFacts facts{.report = {.name = "shop", .state = state, .wanted = 2, .running = running}, .for_root = true};
  facts.report.revisions = {{.number = 1, .outcome = Fate::kReady}, {.number = 2, .outcome = second}};
  return facts;
}

AppFacts WithCrashingPod(AppFacts facts) {
  const PodUid uid("one");
  facts.pods[uid] = {
      "retail", "web-1", true, {Tone::kBad, "CrashLoopBackOff", "It exited 7.", {"twice"}, "Again.", "oops"}};
  facts.report.workloads.push_back(
      {.kind = WorkloadKind::kDeployment, .ns = "retail", .name = "web", .pods = {uid}, .wanted = 1, .updated = 1});
  return facts;
}

AppFacts WithJob(WorkloadKind kind, JobReport::State state) {
  AppFacts facts = Shop(AppState::kReady, 2, Fate::kReady);
  facts.report.workloads.push_back({.kind = kind, .runs_to_end = true, .jobs = {{.state = state}}});
  return facts;
}

AppFacts WithHook(std::vector<JobReport> jobs, AppState state = AppState::kReady) {
  AppFacts facts = Shop(state, 2, Fate::kReady);
  facts.report.workloads.push_back(
      {.kind = WorkloadKind::kJob, .ns = "retail", .name = "seed", .runs_to_end = true, .jobs = std::move(jobs)});
  facts.report.workloads.back().follows_release = true;
  return facts;
}

TEST_CASE("the stopped replicas of a stopped app are no finding, and no mix of old and new") {
  AppFacts facts = WithCrashingPod(Shop(AppState::kStopped, 2, Fate::kReady));
  facts.pods.begin()->second = {"retail", "web-1", false, {Tone::kBusy, "Stopped", "It has been stopped."}};
  WorkloadReport& web = facts.report.workloads.front();
  web.wanted = web.updated = 0;
  CHECK(ExplainApp(facts).size() == 1);
  CHECK(Standing(facts, web) == "0 of 0 pods Ready");
}

TEST_CASE("how far a release has come") {
  using enum AppGoal::Kind;
  using enum Progress::State;
  AppFacts invalid = Shop(AppState::kReady, 2, Fate::kReady);
  invalid.report.problems = {{.file = "web.yaml", .message = "is wrong"}};
  AppFacts refused = Shop(AppState::kWaiting, 1, Fate::kOpen);
  refused.report.refused = true;
  const JobReport failed{.state = JobReport::State::kFailed};
  const JobReport succeeded{.state = JobReport::State::kSucceeded};
  const AppFacts degraded = WithCrashingPod(WithHook({succeeded}, AppState::kDegraded));
  struct Case {
    const char* why;
    AppFacts facts;
    AppGoal goal;
    Progress::State state;
    std::string reason{};
  };
  const std::vector<Case> cases{
      {"it is Ready", Shop(AppState::kReady, 2, Fate::kReady), {kReleased, 2}, kReached},
      {"it waits", Shop(AppState::kWaiting, 1, Fate::kOpen), {kReleased, 2}, kPending, "ReleaseWaiting"},
      {"the old one is no answer", Shop(AppState::kReady, 1, Fate::kOpen), {kReady}, kPending, "Ready"},
      {"it was Ready", Shop(AppState::kDegraded, 2, Fate::kReady), {kReleased, 2}, kReached},
      {"but is not now", Shop(AppState::kDegraded, 2, Fate::kReady), {kReady, 2}, kPending, "Degraded"},
      {"a revert", Shop(AppState::kReady, 1, Fate::kFailed), {kReleased, 2}, kHopeless, "Reverted"},
      {"a revert, for wait", Shop(AppState::kReady, 1, Fate::kFailed), {kReady}, kHopeless, "Reverted"},
      {"none to go back to", Shop(AppState::kFailed, 2, Fate::kFailed), {kReleased, 2}, kHopeless, "ReleaseFailed"},
      {"superseded", Shop(AppState::kReady, 1, Fate::kSuperseded), {kReleased, 2}, kHopeless, "Superseded"},
      {"unchanged, then replaced", Shop(AppState::kRolling, 2, Fate::kOpen), {kReady, 1}, kHopeless, "Superseded"},
      {"called off", Shop(AppState::kReady, 1, Fate::kRolledBack), {kReleased, 2}, kHopeless, "RolledBack"},
      {"wait follows a rollback", Shop(AppState::kReady, 1, Fate::kRolledBack), {kReady}, kReached},
      {"stopped", Shop(AppState::kStopped, 1, Fate::kOpen), {kReleased, 2}, kHopeless, "Stopped"},
      {"deleted", Shop(AppState::kDeleting, 2, Fate::kOpen), {kReleased, 2}, kHopeless, "Deleting"},
      {"a typo in the folder", invalid, {kReady}, kHopeless, "InvalidApp"},
      {"someone else's typo", invalid, {kReady, 2}, kReached},
      {"a Job runs", WithJob(WorkloadKind::kJob, JobReport::State::kRunning), {kReady}, kReached},
      {"and is waited for", WithJob(WorkloadKind::kJob, JobReport::State::kRunning), {kFinished}, kPending, "Ready"},
      {"and fails", WithJob(WorkloadKind::kJob, JobReport::State::kFailed), {kFinished}, kHopeless, "JobFailed"},
      {"a CronJob's is not", WithJob(WorkloadKind::kCronJob, JobReport::State::kRunning), {kFinished}, kReached},
      {"it is refused", refused, {kReleased, 2}, kHopeless, "ReleaseRefused"},
      {"it is refused, for wait", refused, {kReady}, kHopeless, "ReleaseRefused"},
      {"a post hook is due", WithHook({}), {kReleased, 2, true}, kPending, "AwaitsHook"},
      {"and is one of the Jobs", WithHook({}), {kFinished}, kPending, "Ready"},
      {"but the app is stopped", WithHook({}, AppState::kStopped), {kReleased, 2, true}, kHopeless, "Stopped"},
      {"it fails", WithHook({failed}), {kReleased, 2, true}, kHopeless, "HookFailed"},
      {"also for unchanged files", WithHook({failed}), {kReady, 2, true}, kHopeless, "HookFailed"},
      {"but the app is ready", WithHook({failed}), {kReady}, kReached},
      {"it succeeds", WithHook({succeeded}), {kReleased, 2, true}, kReached},
      {"one Job alone", degraded, {kFinished, 0, false, "Job retail/seed"}, kReached},
      {"one Deployment alone", degraded, {kReady, 0, false, "Deployment retail/web"}, kPending, "Degraded"},
      {"which has no end", degraded, {kFinished, 0, false, "Deployment retail/web"}, kHopeless, "NeverFinishes"},
      {"a dropped workload", degraded, {kReady, 0, false, "Deployment retail/old"}, kHopeless, "NotFound"},
      {"a replica runs", WithCrashingPod(Shop(AppState::kStopped, 2, Fate::kReady)), {kStopped}, kPending, "Stopped"},
      {"none runs", Shop(AppState::kStopped, 2, Fate::kReady), {kStopped}, kReached},
  };
  for (const Case& each : cases) {
    INFO(each.why);
    const AppProgress progress = JudgeApp(each.facts, each.goal);
    CHECK(Name(progress.state) == Name(each.state));
    CHECK((progress.findings.empty() ? "" : progress.findings.front().reason) == each.reason);
  }
}

TEST_CASE("why leads from the app to the workload to the pod") {
  const std::vector<Finding> findings = ExplainApp(WithCrashingPod(Shop(AppState::kDegraded, 2, Fate::kReady)));
  REQUIRE(findings.size() == 2);
  CHECK(findings[0].cause == "Revision 2 is not Ready.");
  CHECK(findings[1].cause == "Deployment retail/web: 0 of 1 pod Ready.");
  CHECK(findings[1].evidence == std::vector<std::string>{"pod web-1: It exited 7.", "twice"});
  CHECK(findings[1].output == "oops");
}

TEST_CASE("a replaced pod that is still stopping is no fault of its workload") {
  AppFacts facts = WithCrashingPod(Shop(AppState::kReady, 2, Fate::kReady));
  facts.pods.begin()->second = {
      "retail", "web-1", true, {GENERATE(Tone::kBusy, Tone::kBad), "Stopping", "It is stopping."}, true};
  facts.report.workloads[0].ready = 1;
  CHECK(ExplainApp(facts).size() == 1);
  CHECK(Standing(facts, facts.report.workloads[0]) == "1 of 1 pod Ready");
}

TEST_CASE("a failed release keeps its log for root") {
  AppFacts facts = Shop(AppState::kReady, 1, Fate::kFailed);
  facts.report.revisions[1].evidence = {{"web-1", "app", 7, "oops"}};
  facts.for_root = GENERATE(true, false);
  const Finding finding = ExplainApp(facts).back();
  CHECK(finding.evidence == std::vector<std::string>{"container app of pod web-1 exited 7"});
  CHECK(finding.output == (facts.for_root ? "oops" : ""));
  facts.report.revisions[1].evidence = {{"web-1", "app", std::nullopt, ""}};
  CHECK(ExplainApp(facts).back().evidence.empty());
}

TEST_CASE("a pod's trouble is one step, however its words change") {
  AppFacts facts = WithCrashingPod(Shop(AppState::kRolling, 2, Fate::kOpen));
  const Step first = StepsOf(facts).back();
  CHECK(first.text == "Pod retail/web-1: It exited 7.");
  facts.pods.begin()->second.finding.cause = "It exited 7 again.";
  CHECK(StepsOf(facts).back().key == first.key);
}

TEST_CASE("progress names only the workloads that change") {
  AppFacts facts = Shop(AppState::kDegraded, 2, Fate::kReady);
  facts.report.workloads = {{.ns = "a", .name = "front", .wanted = 1, .ready = 1, .updated = 1},
                            {.ns = "a", .name = "api", .wanted = 1, .updated = 1}};
  std::set<std::string> stirred;
  for (const char* text : {"Pod a/api: 0 of 1 pod Ready", "Pod a/api: 1 of 1 pod Ready"}) {
    const std::vector<Step> steps = WithoutUntouched(StepsOf(facts), stirred);
    REQUIRE(steps.size() == 1);
    CHECK(steps[0].text == text);
    facts.report.workloads[1].ready = 1;
  }
}

TEST_CASE("an old pod that stays Ready does not hide a rollout") {
  AppFacts facts = WithCrashingPod(Shop(AppState::kRolling, 2, Fate::kOpen));
  facts.pods[PodUid("old")] = {"retail", "web-0", true, {Tone::kGood, "Ready", "It is ready."}};
  facts.report.workloads[0].pods.emplace_back("old");
  facts.report.workloads[0].ready = 1;
  std::set<std::string> stirred;
  CHECK(WithoutUntouched(StepsOf(facts), stirred).at(1).text ==
        "Deployment retail/web: 1 of 1 pod updated, 1 Ready (old and new)");
}

TEST_CASE("a deletion counts the pods that are left") {
  const AppFacts facts = Shop(AppState::kDeleting, 2, Fate::kReady);
  CHECK(StepsOf(facts).empty());
  CHECK(StepsOf(WithCrashingPod(facts)).at(0).text == "It is being deleted: 1 pod is left.");
}

TEST_CASE("a finding fits in one sentence") {
  CHECK(InOneSentence({.cause = "It waits."}) == "It waits.");
  CHECK(InOneSentence({.cause = "It waits.", .evidence = {"no\nimage", "more"}}) == "It waits (no\\nimage).");
}

}  // namespace
}  // namespace podloop::debug
