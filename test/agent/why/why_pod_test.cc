#include "agent/why/status_word.h"
#include "test/agent/why/scene.h"

namespace podloop::debug {
namespace {

// clang-format off
TEST_CASE("why a whole pod waits") {
  CheckRows({
      {"FailedMount", kBad, {"volumes", "the details", "tries again in 5s"}, [](Scene& s) { s.Blocked("FailedMount"); }},
      {"NetworkNotReady", kBad, {"CNI"}, [](Scene& s) { s.Blocked("NetworkNotReady"); }},
      {"FailedCreatePodSandBox", kBad, {"sandbox", "doctor"}, [](Scene& s) { s.Blocked("FailedCreatePodSandBox"); }},
      {"FailedCreatePodContainer", kBad, {"cgroup"}, [](Scene& s) { s.Blocked("FailedCreatePodContainer"); }},
      {"FailedKillPod", kBad, {"failed to stop"}, [](Scene& s) { s.Blocked("FailedKillPod"); }},
      {"FailedSync", kBad, {"up to date"}, [](Scene& s) { s.Blocked("FailedSync"); }},
      {"UnsupportedField", kBad, {"held back"}, [](Scene& s) { s.Blocked("UnsupportedField"); }},
      {"DeviceNotFound", kBad, {"podloop.io/devices"}, [](Scene& s) { s.Blocked("DeviceNotFound"); }},
      {"FailedPrepareDynamicResources", kBad, {"resource claims", "the details"},
       [](Scene& s) { s.Blocked("FailedPrepareDynamicResources"); }},
      {"TimedOut", kBad, {"cannot start", "the details"}, [](Scene& s) { s.Blocked("TimedOut"); }},
      {"RuntimeDown", kBad, {"no socket"}, [](Scene& s) { s.Pod(); s.Runs(); s.node.runtime.problem = "no socket"; }},
      {"RuntimeCallHung", kBad, {"not answered StartContainer for 45s"},
       [](Scene& s) { s.Pod(); s.Calls(Operation::kStartContainer, 45s); }},
      {"RuntimeCallHung", kBad, {"sandbox image"}, [](Scene& s) { s.Pod(); s.Calls(Operation::kRunSandbox, 45s); }},
      {"Pulling", kBusy, {"app:1 is being pulled", "45s"}, [](Scene& s) { s.Pod(); s.Calls(Operation::kPullImage, 45s); }},
      {"Pulling", kBusy, {"waits for a login", "provider vault"}, [](Scene& s) { s.Pod(); s.facts.provider_waits = {"provider vault"}; }},
      {"Stopping", kBusy, {"no longer asks", "grace period is 30s"},
       [](Scene& s) { s.Pod().wanted = false; s.Calls(Operation::kStopContainer, 25s); }},
      {"RuntimeCallHung", kBad, {"StopContainer"}, [](Scene& s) { s.Pod().wanted = false; s.Calls(Operation::kStopContainer, 45s); }},
      {"Queued", kBusy, {"earlier version", "stopping container app"}, [](Scene& s) {
         s.facts.earlier = {.pod = s.Pod().pod, .activity = "stopping container app"};
         s.facts.view->stage = PodStage::kQueued;
       }},
      {"Queued", kBusy, {"host ports or resources", "default/old"},
       [](Scene& s) { s.Pod().stage = PodStage::kQueued; s.node.leaving_pods = {"default/old"}; }},
      {"Queued", kBusy, {"shutting down", "called off"}, [](Scene& s) { s.Pod().stage = PodStage::kQueued; s.node.shutting_down = true; }},
      {"Observing", kBusy, {"asking the runtime"}, [](Scene& s) { s.Pod(); s.has_status = false; }},
      {"Starting", kBusy, {"creating its sandbox"}, [](Scene& s) { s.Pod().activity = "creating its sandbox"; }},
      {"ReadinessGatesNotReady", kBad, {"a.test/open", "remove spec.readinessGates"},
       [](Scene& s) { s.Pod("", "readinessGates: [{conditionType: a.test/open}]"); s.Runs(); }},
  });
}

TEST_CASE("why the cluster has not heard of a pod's end") {
  Scene scene;
  scene.Blocked("FailedUnprepareDynamicResources");
  PodView& view = *scene.facts.view;
  auto pod = std::make_shared<podloop::Pod>(*view.pod);
  pod->claims = std::make_shared<PodClaims>();
  view.pod = pod;
  scene.Exited(0, "Completed");
  scene.Finished(Phase::kSucceeded);
  const Facts& facts = scene.Settled();
  CHECK(Explain(facts).front().evidence == std::vector<std::string>{"the details"});
  CHECK(Explain(facts).back().reason == "Completed");
  view.obstacle.reset();
  view.activity = "waiting for the driver";
  CHECK(Explain(facts).front().evidence.back() == "under way: waiting for the driver");
}

TEST_CASE("why a pod has ended") {
  CheckRows({
      {"OutOfmemory", kBad, {"for lack of memory", "requested: 9", "whenever the cause may have gone"},
       [](Scene& s) { s.Pod(); s.Refused("OutOfmemory", "requested: 9"); }},
      {"NodePorts", kBad, {"host ports"}, [](Scene& s) { s.Pod(); s.Refused("NodePorts", "port 80"); }},
      {"SysctlForbidden", kBad, {"refused it"}, [](Scene& s) { s.Pod(); s.Refused("SysctlForbidden", "x"); }},
      {"Evicted", kBad, {"was evicted", "low on resource", "podloopctl restart web"}, [](Scene& s) { s.Pod(); s.Ended("Evicted", "low on resource"); }},
      {"Evicted", kBad, {"to protect the machine", "the details", "starts again in 5", "podloopctl restart web"},
       [](Scene& s) { s.Blocked("Evicted"); s.facts.view->stage = PodStage::kQueued; }},
      {"DeadlineExceeded", kBad, {"activeDeadlineSeconds, 5s"},
       [](Scene& s) { s.Pod("", "activeDeadlineSeconds: 5"); s.Ended("DeadlineExceeded", "too long"); }},
      {"Completed", kDone, {"succeeded", "runs it once more"},
       [](Scene& s) { s.Pod("", "restartPolicy: Never"); s.Exited(0, "Completed"); s.Finished(Phase::kSucceeded); }},
      {"Exited", kBad, {"exited 3", "does not start it again"},
       [](Scene& s) { s.Pod("", "restartPolicy: Never"); s.Exited(3); s.Finished(Phase::kFailed); }},
      {"OutOfpods", kBad, {"room for more pods"}, [](Scene& s) { s.Pod(); s.Refused("OutOfpods", ""); }},
      {"Evicted", kBad, {"refused it, being short of"}, [](Scene& s) { s.Pod(); s.Refused("Evicted", ""); }},
      {"Failed", kBad, {"no run of container app"}, [](Scene& s) { s.Pod("", "restartPolicy: Never"); s.Finished(Phase::kFailed); }},
      {"ExitCodeLost", kBad, {"lost its exit code", "rather than run twice", "podloop does not start it again", "podloopctl restart web"}, [](Scene& s) {
         s.Pod("", "restartPolicy: OnFailure"); s.Exited(255, "Unknown").exit_kind = ExitKind::kCodeLost; s.Finished(Phase::kFailed);
       }},
      {"Stopping", kBusy, {"it has failed", "its pod was deleted", "exited 0, but"}, [](Scene& s) {
         s.Pod("", "restartPolicy: Never").wanted = false; s.Killed(StopCause::kPodEnds, 0); s.Finished(Phase::kFailed);
       }},
  });
}

TEST_CASE("the status column says Completed only of work that was done") {
  const auto word = [](void (*arrange)(Scene&)) {
    Scene scene;
    arrange(scene);
    return StatusWord(*scene.Settled().view);
  };
  CHECK(word([](Scene& s) { s.Pod("", "restartPolicy: Never"); s.Exited(0, "Completed"); s.Finished(Phase::kSucceeded); }) == "Completed");
  CHECK(word([](Scene& s) { s.Pod("", "restartPolicy: Never"); s.Killed(StopCause::kLiveness, 0); }) == "Killed");
  CHECK(word([](Scene& s) { s.Pod("", kInit + "restartPolicy: Never"); s.Killed(StopCause::kShutdown, 0, "setup"); s.Finished(Phase::kFailed); }) == "Init:Killed");
  CHECK(word([](Scene& s) { s.Pod("", kInit); }) == "Init:0/1");
  CHECK(word([](Scene& s) { s.Pod("", kInit); s.Waits("ErrImagePull", "", "setup"); }) == "Init:ErrImagePull");
}
// clang-format on

}  // namespace
}  // namespace podloop::debug
