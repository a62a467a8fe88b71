#include "test/agent/loop/rig.h"

namespace podloop {
namespace {

struct CrioRig : Rig {
  CrioRig() { runtime.dialect = FakeDialect::kCrio; }
};

TEST_CASE_METHOD(CrioRig, "on CRI-O an idle node is listed twice a minute, and an exit is seen at once") {
  const PodPtr pod = SpecPod("web");
  Run(pod);
  const uint64_t lists = runtime.calls(Operation::kListSandboxes);
  loop.RunFor(5min);
  CHECK(runtime.calls(Operation::kListSandboxes) - lists <= 10);
  Crash(pod);
  Until([&] { return starts.size() == 2; }, 200ms);
}

TEST_CASE_METHOD(CrioRig, "on CRI-O an event stream that is declined is not asked for every second") {
  runtime.has_pidfds = false;
  Run(SpecPod("web"));
  loop.RunFor(5min);
  CHECK(runtime.calls(Operation::kWatchEvents) == 1);
}

TEST_CASE_METHOD(CrioRig, "on CRI-O a new agent asks about each sandbox no more than twice") {
  std::vector<PodPtr> pods(20);
  for (size_t i = 0; i < pods.size(); ++i) pods[i] = SpecPod(fmt::format("web{}", i));
  Want(pods);
  loop.RunFor(1min);
  const uint64_t asked = runtime.calls(Operation::kSandboxStatus);
  RestartAgent();
  loop.RunFor(1min);
  CHECK(runtime.calls(Operation::kSandboxStatus) - asked <= 2 * pods.size());
  CHECK(starts.size() == pods.size());
  CHECK(stops.empty());
}

TEST_CASE_METHOD(CrioRig, "on CRI-O a sandbox that is stopped from outside is replaced") {
  const PodPtr pod = SpecPod("web");
  Run(pod);
  REQUIRE(loop.Await(runtime.StopSandbox(runtime.SandboxesOf(pod->uid).at(0)->id)));
  Until([&] { return starts.size() == 2; }, 5s);
}

TEST_CASE_METHOD(CrioRig, "on CRI-O a job runs once though a call outlives its agent or its answer is lost") {
  const Operation operation = GENERATE(Operation::kRunSandbox, Operation::kCreateContainer, Operation::kStartContainer);
  const bool agent_dies = GENERATE(false, true);
  runtime.behaviour = [](const FakeContainer&) { return FakeBehaviour{.exit_after = 1s}; };
  runtime.fault = Once(operation, {.delay = 20s, .lose_reply = !agent_dies});
  const PodPtr job = SpecPod("job", "restartPolicy: Never, containers: [{name: app, image: 'app:1'}]");
  Want({job});
  Until([&] { return runtime.calls(operation) > 0; });
  if (agent_dies) RestartAgent();
  UntilPhase(job, Phase::kSucceeded);
  loop.RunFor(10min);
  CHECK(story == Story{"start app"});
  CHECK(runtime.SandboxesOf(job->uid).size() == 1);
  CHECK(runtime.ContainersOf(job->uid).size() == 1);
}

TEST_CASE_METHOD(CrioRig, "on CRI-O a container's imageID is the digest, as under the kubelet") {
  const PodPtr pod = SpecPod("web");
  Run(pod);
  CHECK(App(pod).image_id == runtime.FindImage("app:1")->digests.at(0));
}

}  // namespace
}  // namespace podloop
