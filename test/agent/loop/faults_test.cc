// The runtime hangs, fails, restarts or answers late.

#include "test/agent/loop/rig.h"

namespace podloop {

TEST_CASE_METHOD(Rig, "one hung call holds up one pod, and is named") {
  const PodPtr stuck = SpecPod("stuck"), other = SpecPod("other"), newcomer = SpecPod("newcomer");
  Want({stuck, other});
  loop.RunFor(1s);
  runtime.fault = [&](const FakeCall& call) { return FakeFault{.hang = call.pod == stuck->uid}; };
  Crash(stuck);
  Crash(other);
  Want({stuck, other, newcomer});
  Until([&] { return App(other).restart_count == 1 && IsReady(other) && IsReady(newcomer); }, 200ms);
  loop.RunFor(1min);
  CHECK(agent->core.Health());
  CHECK(std::ranges::count(agent->calls.InFlight(), stuck, &CallInFlight::pod) == 2);  // Its two lists.
  runtime.fault = nullptr;
  UntilReady(stuck, 3min);
}

TEST_CASE_METHOD(Rig, "a runtime restart is ridden out, and health says so meanwhile") {
  runtime.has_events = GENERATE(true, false);
  runtime.has_pidfds = GENERATE(true, false);
  const PodPtr steady = SpecPod("steady"), dies = SpecPod("dies");
  Want({steady, dies});
  loop.RunFor(1s);
  runtime.SetUp(false);
  Crash(dies);
  const Duration outage = GENERATE(1s, 600s);
  loop.RunFor(outage);
  if (outage > 1min) CHECK_FALSE(agent->core.Health());
  runtime.SetUp(true);
  Until([&] { return App(dies).restart_count == 1 && IsReady(dies); }, 2s);
  CHECK(IsReady(steady));
  CHECK(stops.empty());
  Until([&] { return static_cast<bool>(agent->core.Health()); }, 2s);
}

TEST_CASE_METHOD(Rig, "late, repeated and reordered events start nothing twice") {
  runtime.has_events = true;
  runtime.event_delays = [&] { return std::vector<Duration>{loop.Jitter(5ms), loop.Jitter(50ms), loop.Jitter(2s)}; };
  runtime.has_pidfds = false;
  const PodPtr first = SpecPod("first");
  Run(first);
  Until([&] { return runtime.calls(Operation::kWatchEvents) == 1; }, 1s);
  Want({first, SpecPod("second")});
  loop.RunFor(1min);
  CHECK(story == Story{"start app", "start app"});
}

TEST_CASE_METHOD(Rig, "a call whose answer is lost, or whose caller dies, makes no twin") {
  const Operation operation = GENERATE(Operation::kRunSandbox, Operation::kCreateContainer, Operation::kStartContainer);
  const bool killed = GENERATE(true, false);
  runtime.fault = Once(operation, killed ? FakeFault{.delay = 20s} : FakeFault{.lose_reply = true});
  const PodPtr pod = SpecPod("web");
  Want({pod});
  loop.RunFor(1s);
  if (killed) RestartAgent();
  UntilReady(pod);
  loop.RunFor(1min);
  CHECK(story == Story{"start app"});
  CHECK(runtime.sandboxes().size() == 1);
  CHECK(runtime.calls(Operation::kRemoveContainer) <= 1);
  CHECK(App(pod).restart_count == 0);
}

TEST_CASE_METHOD(Rig, "a name that a dead stranger holds is stepped over") {
  const PodPtr pod = SpecPod("web");
  cri::SandboxConfig unlabelled{.metadata = {pod->name, pod->ns, pod->uid, 0}};
  const SandboxId holder = *loop.Await(runtime.RunSandbox(unlabelled));
  REQUIRE(loop.Await(runtime.StopSandbox(holder)));
  Want({pod});
  UntilReady(pod, 2s);
  CHECK(runtime.sandboxes().at(runtime.FindAlive(pod->uid, "app")->sandbox).config.metadata.attempt == 1);
}

TEST_CASE_METHOD(Rig, "a manifest that comes back during a failing teardown runs again") {
  runtime.behaviour = [](auto&) { return FakeBehaviour{.stop_delay = 5s}; };
  const PodPtr pod = SpecPod("web");
  Run(pod);
  const Operation operation = GENERATE(Operation::kStopContainer, Operation::kStopSandbox, Operation::kRemoveContainer,
                                       Operation::kRemoveSandbox);
  runtime.fault = Once(operation, {.error = Error{"no", GENERATE(Code::kNotFound, Code::kFailed)}});
  Want({});
  loop.RunFor(1s);
  Want({pod});
  Until([&] { return starts.size() == 2 && IsReady(pod); }, 6s);
}

TEST_CASE_METHOD(Rig, "a pull that hangs does not keep other pods from their images") {
  runtime.fault = Once(Operation::kPullImage, {.hang = true});
  const PodPtr stuck = SpecPod("stuck"), other = SpecPod("other", "containers: [{name: app, image: 'other:1'}]");
  Want({stuck});
  loop.RunFor(1s);
  Want({stuck, other});
  UntilReady(other, 11min);
}

TEST_CASE_METHOD(Rig, "a start that the runtime called off does not fail a pod that never ran") {
  runtime.behaviour = [first = true](auto&) mutable {
    return FakeBehaviour{.start_error = std::exchange(first, false) ? "context canceled" : ""};
  };
  const PodPtr pod = SpecPod("job", "restartPolicy: Never, containers: [{name: app, image: 'app:1'}]");
  Run(pod);
  CHECK(story == Story{"start app"});
  CHECK(App(pod).restart_count == 0);
}

TEST_CASE_METHOD(Rig, "an unstarted instance that cannot be removed does not keep its pod from ending") {
  runtime.fault = [](const FakeCall& call) {
    const bool refused = call.operation == Operation::kStartContainer || call.operation == Operation::kRemoveContainer;
    return refused ? FakeFault{.error = Error{"no"}} : FakeFault();
  };
  const PodPtr pod =
      SpecPod("job", "activeDeadlineSeconds: 60, restartPolicy: Never, containers: [{name: app, image: 'app:1'}]");
  Want({pod});
  loop.RunFor(59s);
  CHECK(runtime.calls(Operation::kRemoveContainer) == 0);
  Until([&] { return agent->statuses.Find(pod->uid)->finished; });
}

TEST_CASE_METHOD(Rig, "a container that ended well before its sandbox died does not run again") {
  const PodPtr pod = SpecPod("job", "restartPolicy: OnFailure, containers: [{name: app, image: 'app:1'}]");
  runtime.fault = [&](const FakeCall& call) {
    return FakeFault{.delay = call.operation == Operation::kListSandboxes && !starts.empty() ? 10s : 0s};
  };
  Want({pod});
  loop.RunFor(1s);
  const SandboxId sandbox = runtime.FindAlive(pod->uid, "app")->sandbox;
  Crash(pod, 0);
  runtime.KillSandbox(sandbox);
  loop.RunFor(5min);
  CHECK(story == Story{"start app"});
  CHECK(StatusOf(pod)->phase == Phase::kSucceeded);
}

TEST_CASE_METHOD(Rig, "a crowd of pods is looked at a few at a time, and looks that hang shut nobody out") {
  std::vector<PodPtr> pods;
  while (pods.size() < 40) pods.push_back(SpecPod(fmt::format("stuck-{:02}", pods.size())));
  const PodPtr last = pods.emplace_back(SpecPod("z"));
  runtime.fault = [&](const FakeCall& call) { return FakeFault{.hang = !call.pod.empty() && call.pod != last->uid}; };
  Want(pods);
  loop.RunFor(200ms);
  CHECK(agent->calls.InFlight().size() < pods.size());
  UntilReady(last, 5s);
}

}  // namespace podloop
