#include "agent/why/status_word.h"
#include "test/agent/why/scene.h"

namespace podloop::debug {
namespace {

// clang-format off
TEST_CASE("why a container waits") {
  for (const char* reason : {"ErrImagePull", "ImagePullBackOff", "RegistryUnavailable", "SignatureValidationFailed",
                             "ErrImageNeverPull", "InvalidImageName", "ImageInspectError", "CreateContainerConfigError",
                             "DeviceNotFound", "CreateContainerError", "RunContainerError", "PostStartHookError"}) {
    Scene scene;
    scene.Pod();
    scene.Waits(reason);
    const Finding finding = Explain(scene.Settled()).front();
    CHECK(finding.reason == reason);
    CHECK(StatusWord(*scene.facts.view) == reason);
    CHECK(finding.cause != "Container app cannot start.");
    CHECK(finding.evidence == std::vector<std::string>{"the details"});
    CHECK_THAT(finding.next, Contains("in 38s"));
  }
  CheckRows({
      {"InitRunning", kBusy, {"Init container setup is still running, after 60s", "logs web -c setup"},
       [](Scene& s) { s.Pod("", kInit); s.Runs("setup").notes.ready = false; }},
      {"Exited", kBad, {"Init container setup exited 1", "wait until it has exited 0"},
       [](Scene& s) { s.Pod("", kInit); s.Exited(1, "Error", "setup"); s.Waits("CrashLoopBackOff", "", "setup"); }},
      {"StartupProbeFailing", kBusy, {"sidecar proxy", "wait until it has started"}, [](Scene& s) {
         s.Pod("", "initContainers: [{name: proxy, image: p, restartPolicy: Always, startupProbe: " + kHttp + "}]");
         s.Runs("proxy");
         s.Probed(ProbeKind::kStartup, 1, {}, "proxy");
       }},
  });
}

TEST_CASE("why a container is not ready") {
  using enum ProbeKind;
  using enum ProbeFault::Kind;
  CheckRows({
      {"ReadinessProbeFailing", kBad, {"GET /healthz on port 80, has returned 503 seven times since", "db is down", "in 4s"},
       [](Scene& s) { s.Pod("readinessProbe: " + kHttp); s.Runs(); s.Probed(kReadiness, 7, {kHttpStatus, 503}); }},
      {"ReadinessProbeFailing", kBad, {"TCP port 5432, has found the port closed twice"},
       [](Scene& s) { s.Pod("readinessProbe: {tcpSocket: {port: 5432}}"); s.Runs(); s.Probed(kReadiness, 2, {kRefused}); }},
      {"ReadinessProbeFailing", kBad, {"gRPC port 9, has timed out"},
       [](Scene& s) { s.Pod("readinessProbe: {grpc: {port: 9}}"); s.Runs(); s.Probed(kReadiness, 2, {kTimedOut}); }},
      {"ReadinessProbeFailing", kBad, {"`check -p x`, has failed on all 12 tries"},
       [](Scene& s) { s.Pod("readinessProbe: {exec: {command: [check, -p, x]}}"); s.Runs(); s.Probed(kReadiness, 12); }},
      {"ReadinessProbeFailing", kBad, {"app, a command, has failed"}, [](Scene& s) {
         s.Pod("readinessProbe: {exec: {command: [check, -p, x]}}"); s.Runs(); s.Probed(kReadiness, 1);
         s.facts.for_root = false;
       }},
      {"ReadinessProbePending", kBusy, {"has not run yet", "initialDelaySeconds is 90"},
       [](Scene& s) { s.Pod("readinessProbe: {tcpSocket: {port: 1}, initialDelaySeconds: 90}"); s.Runs(); s.Probed(kReadiness, 0); }},
      {"StartupProbeFailing", kBusy, {"killed if it fails twice more"},
       [](Scene& s) { s.Pod("startupProbe: " + kHttp); s.Runs(); s.Probed(kStartup, 1); }},
      {"StartupProbeFailing", kBusy, {"never killed for it"},
       [](Scene& s) { s.Pod("startupProbe: {tcpSocket: {port: 1}, failureThreshold: 2147483647}"); s.Runs(); s.Probed(kStartup, 1); }},
      {"LivenessProbeFailing", kBad, {"killed if it fails once more"},
       [](Scene& s) { s.Pod("livenessProbe: " + kHttp); s.Runs(); s.Probed(kLiveness, 2); }},
      {"LivenessProbeFailed", kBad, {"was killed, because its liveness probe", "statuscode: 500"}, [](Scene& s) {
         s.Pod("livenessProbe: " + kHttp); s.Killed(StopCause::kLiveness, 137); s.Waits("CrashLoopBackOff");
         s.SawFailure(kLiveness, "statuscode: 500");
         s.SawFailure(kReadiness, "another probe's");
       }},
      {"StartupProbeFailing", kBad, {"was killed, because its startup probe"}, [](Scene& s) {
         s.Pod("startupProbe: " + kHttp); s.Killed(StopCause::kStartup, 137); s.Runs(); s.Probed(kStartup, 1);
       }},
      {"OOMKilled", kBad, {"exited 137, OOMKilled at its 64Mi memory limit", "starts again in 38s", "podloopctl restart web"},
       [](Scene& s) { s.Pod("resources: {limits: {memory: 64Mi}}"); s.Exited(137, "OOMKilled").exit_kind = ExitKind::kOomKilled; s.Waits("CrashLoopBackOff"); }},
      {"OOMKilled", kBad, {"no limit of its own"}, [](Scene& s) { s.Pod(); s.Exited(137, "OOMKilled").exit_kind = ExitKind::kOomKilled; }},
      {"Exited", kBad, {"exited 127", "not found", "restarted once", "sh: serve"}, [](Scene& s) {
         s.Pod(); s.Exited(127); s.Exited(127); s.Waits("CrashLoopBackOff");
         s.facts.last_words["app"] = "sh: serve";
       }},
      {"Exited", kBad, {"even after exit code 0"}, [](Scene& s) { s.Pod(); s.Exited(0, "Completed"); s.Waits("CrashLoopBackOff"); }},
      {"Exiting", kBusy, {"has just ended"}, [](Scene& s) { s.Pod(); s.Runs().process_gone = true; }},
      {"StartError", kBad, {"could not be started"}, [](Scene& s) { s.Pod(); s.Exited(128, "StartError").exit_kind = ExitKind::kNeverBegan; }},
      {"StartError", kBad, {"cut off"}, [](Scene& s) { s.Pod(); s.Exited(128, "StartError").exit_kind = ExitKind::kCalledOff; }},
      {"Exited", kBad, {"exited 137 (SIGKILL)"}, [](Scene& s) { s.Pod(); s.Exited(137, "OOMKilled"); }},  // Words decide nothing.
      {"PostStartPending", kBusy, {"postStart hook has not passed yet", "60s ago"},
       [](Scene& s) { s.Pod("lifecycle: {postStart: {exec: {command: [warm]}}}"); s.Runs().notes = {}; }},
      {"Stopping", kBusy, {"is being stopped, because its postStart hook failed"},
       [](Scene& s) { s.Pod("lifecycle: {postStart: {exec: {command: [warm]}}}"); s.Runs().notes = {.stop = StopIntent{StopCause::kPostStart}}; }},
      {"Ready", kGood, {"has restarted once"}, [](Scene& s) { s.Pod(); s.Killed(StopCause::kReplaced, 137); s.Runs(); }},
      {"RecentCrash", kBusy, {"its sandbox was lost"}, [](Scene& s) { s.Pod(); s.Killed(StopCause::kSandboxLost, 0); s.Runs(); }},
      {"ExitCodeLost", kBad, {"lost its exit code", "starts again"}, [](Scene& s) { s.Pod(); s.Exited(255, "Unknown").exit_kind = ExitKind::kCodeLost; }},
      {"ExitCodeLost", kBad, {"It is not restarted"},
       [](Scene& s) { s.Pod("", "restartPolicy: OnFailure"); s.Exited(255, "Unknown").exit_kind = ExitKind::kCodeLost; }},
      {"LivenessProbeFailing", kBad, {"is being stopped"}, [](Scene& s) {
         s.Pod("livenessProbe: " + kHttp); s.Runs(); s.Probed(kLiveness, 3);
         s.facts.probes[0].health = Health::kFailing;
       }},
      {"RecentCrash", kBusy, {"Before this run: Container app exited 2"}, [](Scene& s) { s.Pod(); s.Exited(2); s.Runs(); }},
      {"Ready", kGood, {"has restarted once; it last exited 2"}, [](Scene& s) { s.Pod(); s.Exited(2); s.Runs(); s.node.wall += 1h; }},
  });
}
// clang-format on

}  // namespace
}  // namespace podloop::debug
