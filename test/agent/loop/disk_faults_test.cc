// Checkpoints that cannot be written, are torn, or are out of date.

#include "test/agent/loop/cluster_rig.h"

namespace podloop {

TEST_CASE_METHOD(Rig, "a full disk or a torn checkpoint stops no pod") {
  const PodPtr pod = SpecPod("web");
  Run(pod);
  if (GENERATE(true, false)) {
    disk->full = true;
    Crash(pod);
    loop.RunFor(1s);
  } else {
    disk->files.begin()->second.resize(100);
  }
  RestartAgent();
  loop.RunFor(1min);
  CHECK(IsReady(pod));
  CHECK(stops.empty());
  CHECK(agent->checkpoints.problems().size() == 1);
}

TEST_CASE_METHOD(Rig, "a pod that has ended is never shown alive again, even without its checkpoint") {
  const PodPtr pod = SpecPod("job", "restartPolicy: Never, containers: [{name: app, image: 'app:1'}]");
  Run(pod);
  Crash(pod, 0);
  UntilPhase(pod, Phase::kSucceeded);
  KillAgent();
  disk->files.clear();
  Start();
  Until([&] { return StatusOf(pod) != nullptr; });
  CHECK(StatusOf(pod)->phase == Phase::kSucceeded);
}

TEST_CASE_METHOD(Rig, "a record that a full disk left behind does not end a pod that was run again") {
  const PodPtr pod = SpecPod("job", "restartPolicy: Never, containers: [{name: app, image: 'app:1'}]");
  Run(pod);
  Crash(pod, 0);
  loop.RunFor(1s);
  disk->full = true;
  const Subscription watch =
      agent->statuses.OnChange([&](const PodUid&) { CHECK_FALSE(IsTerminal(StatusOf(pod)->phase)); });
  CHECK_THAT(loop.Await(agent->core.Restart(pod->uid, "asked")).error().message, Contains("no space left"));
  UntilReady(pod);
  RestartAgent();
  loop.RunFor(1min);
  CHECK(IsReady(pod));
  CHECK(stops.empty());
}

TEST_CASE_METHOD(Rig, "a torn checkpoint is set aside once a full disk has room") {
  disk->files["pods/torn.ckpt"] = "podloop 00";
  disk->full = true;
  Start();
  loop.RunFor(1s);
  disk->full = false;
  loop.RunFor(1min);
  CHECK(disk->files == StringMap{{"pods/torn.ckpt.damaged", "podloop 00"}});
}

TEST_CASE_METHOD(Rig, "the record of an earlier life, left by a full disk, does not run a finished pod again") {
  const PodPtr pod = SpecPod("job", "restartPolicy: OnFailure, containers: [{name: app, image: 'app:1'}]");
  runtime.behaviour = [](auto&) { return FakeBehaviour{.stop_delay = 1s}; };
  Run(pod);
  Crash(pod);
  loop.RunFor(1s);
  Want({});
  loop.RunFor(500ms);
  const StringMap half_removed = disk->files;
  Want({pod});
  loop.RunFor(5s);
  Crash(pod, 0);
  UntilPhase(pod, Phase::kSucceeded);
  KillAgent();
  disk->files = half_removed;
  Start();
  loop.RunFor(1min);
  CHECK(starts.size() == 3);
}

TEST_CASE_METHOD(ClusterRig, "with no record, the server's status tells that an init container was killed") {
  runtime.behaviour = [](const FakeContainer&) { return FakeBehaviour{.stop_exit_code = 0}; };
  disk->full = true;
  const PodPtr pod = Put(
      "web", R"("initContainers": [{"name": "init", "image": "i"}], "containers": [{"name": "app", "image": "i"}])");
  Until([&] { return runtime.FindAlive(pod->uid, "init") != nullptr; });
  loop.RunFor(1s);
  runtime.fault = [](const FakeCall& call) { return FakeFault{.hang = call.operation == Operation::kRunSandbox}; };
  runtime.KillSandbox(runtime.SandboxesOf(pod->uid).front()->id);
  loop.RunFor(10s);
  REQUIRE(App(pod, "init").last_state.value().exit_code == 0);
  Kill();
  Revive();
  loop.RunFor(10s);
  CHECK_FALSE(App(pod, "init").ready);
}

TEST_CASE_METHOD(Rig, "a record that a later life has outdated still tells which init container was killed") {
  const PodPtr pod = SpecPod("job",
                             "restartPolicy: Never, initContainers: [{name: a, image: i}, {name: b, image: i}], "
                             "containers: [{name: app, image: i}]");
  runtime.behaviour = [](const FakeContainer& container) {
    return container.config.name == "a" && container.config.attempt == 0 ? FakeBehaviour{.exit_after = 1s}
                                                                         : FakeBehaviour{.stop_exit_code = 0};
  };
  Want({pod});
  Until([&] { return runtime.FindAlive(pod->uid, "b") != nullptr; });
  REQUIRE(loop.Await(agent->core.Stop(pod->uid)));
  loop.RunFor(10s);
  disk->full = true;
  CHECK_FALSE(loop.Await(agent->core.Restart(pod->uid, "asked")));
  loop.RunFor(10s);
  Crash(pod, 1, "a");
  RestartAgent();
  UntilPhase(pod, Phase::kFailed);
  CHECK_FALSE(App(pod, "b").ready);
}

}  // namespace podloop
