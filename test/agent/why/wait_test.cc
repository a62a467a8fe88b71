#include "agent/why/wait.h"

#include "agent/why/status_word.h"
#include "test/agent/why/scene.h"

namespace podloop::debug {
namespace {

// clang-format off
TEST_CASE("a wait counts only the revision that is in the file") {
  using enum Progress::State;
  using enum ReleaseState;
  struct WaitRow { const char* why; Goal goal; Progress::State state; int code; void (*arrange)(Scene&); };
  const std::vector<WaitRow> rows{
      {"ready", Goal::kReady, kReached, 0, [](Scene& s) { s.Released(kCurrent); }},
      {"the old one is ready", Goal::kReady, kPending, 0, [](Scene& s) { s.Released(kWaiting); }},
      {"the edit is being checked", Goal::kReady, kPending, 0, [](Scene& s) { s.Released(kChecking); }},
      {"the loop has not got the new one", Goal::kReady, kPending, 0, [](Scene& s) { s.Released(kCurrent); s.Pod("tty: true"); }},
      {"reverted", Goal::kReady, kHopeless, 0, [](Scene& s) { s.Released(kRolledBack); }},
      {"the file has an error", Goal::kReady, kHopeless, 0,
       [](Scene& s) { s.Released(kCurrent); s.File({.state = FileState::kLastGood, .problems = {kTypo}}, true); }},
      {"the file is being written", Goal::kReady, kPending, 0,
       [](Scene& s) { s.Released(kCurrent); s.File({.state = FileState::kWriting}, true); }},
      {"absent", Goal::kReady, kAbsent, 0, [](Scene&) {}},
      {"the agent has only just started", Goal::kReady, kPending, 0,
       [](Scene& s) { s.File({}, true); s.node.runtime.problem = "no answer yet"; }},
      {"crashing", Goal::kReady, kPending, 0, [](Scene& s) { s.Pod(); s.Exited(1); }},
      {"refused", Goal::kReady, kHopeless, 0, [](Scene& s) { s.Pod(); s.Refused("OutOfcpu", ""); }},
      {"refused job", Goal::kFinished, kReached, 1, [](Scene& s) { s.Pod(); s.Refused("OutOfcpu", ""); }},
      {"a server", Goal::kFinished, kHopeless, 0, [](Scene& s) { s.Released(kCurrent); }},
      {"a running job", Goal::kFinished, kPending, 0, [](Scene& s) { s.Pod("", "restartPolicy: Never"); s.Runs(); }},
      {"a failed job", Goal::kFinished, kReached, 3, [](Scene& s) { s.Pod("", "restartPolicy: Never"); s.Exited(3); s.Finished(Phase::kFailed); }},
      {"a job whose exit code was lost", Goal::kFinished, kReached, 1,
       [](Scene& s) { s.Pod("", "restartPolicy: OnFailure"); s.Exited(255, "Unknown").exit_kind = ExitKind::kCodeLost; s.Finished(Phase::kFailed); }},
      {"a failed init", Goal::kFinished, kReached, 4,
       [](Scene& s) { s.Pod("", kInit + "restartPolicy: Never"); s.Exited(4, "Error", "setup"); s.Finished(Phase::kFailed); }},
  };
  for (const WaitRow& row : rows) {
    INFO(row.why);
    Scene scene;
    row.arrange(scene);
    const Progress progress = Judge(scene.Settled(), row.goal);
    CHECK(Name(progress.state) == Name(row.state));
    CHECK(progress.exit_code == row.code);
  }
}

TEST_CASE("a stopped pod says how to start it, and is not waited for") {
  Scene scene;
  scene.Pod();
  scene.Runs();
  CHECK(Judge(scene.Settled(), Goal::kStopped).state == Progress::State::kPending);
  scene.facts.view->obstacle = Obstacle{.reason = Reason::kStopped};
  CHECK(StatusWord(*scene.facts.view) == "Stopped");
  CHECK_THAT(Explain(scene.facts).front().cause, Contains("`podloopctl start web`"));
  CHECK(Judge(scene.facts, Goal::kStopped).state == Progress::State::kReached);
  CHECK(Judge(scene.facts, Goal::kReady).state == Progress::State::kHopeless);
}

TEST_CASE("a job that podloop killed has failed, though it exited 0") {
  const auto [cause, reason, says] = GENERATE(table<StopCause, std::string, std::string>({
      {StopCause::kLiveness, "LivenessProbeFailed", "its liveness probe, GET /healthz"},
      {StopCause::kStartup, "StartupProbeFailed", "its startup probe, GET /healthz"},
      {StopCause::kPostStart, "PostStartHookError", "its postStart hook failed"},
      {StopCause::kEvicted, "Evicted", "its pod was evicted"},
      {StopCause::kShutdown, "Killed", "shutting down"},
      {StopCause::kSandboxLost, "Killed", "its sandbox was lost"},
      {StopCause::kPodEnds, "Killed", "its pod was deleted"},
  }));
  INFO(says);
  Scene scene;
  scene.Pod("livenessProbe: " + kHttp + ", startupProbe: " + kHttp, "restartPolicy: Never");
  scene.Killed(cause, 0);
  scene.Finished(Phase::kFailed);
  const Progress progress = Judge(scene.Settled(), Goal::kFinished);
  CHECK(progress.exit_code == 1);
  CHECK((progress.finding.reason == reason && progress.finding.tone == kBad));
  CHECK_THAT(progress.finding.cause, Contains(says));
  CHECK_THAT(Join(progress.finding.evidence, "\n"), Contains("exited 0, but"));
  CHECK(StatusWord(*scene.facts.view) == "Killed");
}

TEST_CASE("of many pods, the one that is furthest behind speaks for all") {
  using enum Progress::State;
  const Progress done{kReached, {kGood}}, failed{kReached, {kBad}, 3}, slow{kPending, {kBusy}}, stuck{kPending, {kBad}};
  CHECK(FurthestBehind(std::vector{done, failed}) == 1);
  CHECK(FurthestBehind(std::vector{failed, slow}) == 1);
  CHECK(FurthestBehind(std::vector{slow, stuck, done}) == 1);
  CHECK(FurthestBehind(std::vector{stuck, Progress{kHopeless, {kDone}}}) == 1);
}
// clang-format on

}  // namespace
}  // namespace podloop::debug
