// podloopctl stop and start.

#include "test/agent/loop/rig.h"

namespace podloop {
namespace {

struct MaintenanceRig : Rig {
  Status StopPod(const PodPtr& pod) { return loop.Await(agent->core.Stop(pod->uid)); }
  Status StartPod(const PodPtr& pod) { return loop.Await(agent->core.Start(pod->uid)); }
  Task<Status> Resume(const PodPtr& pod, bool by_restart) {
    return by_restart ? agent->core.Restart(pod->uid, "asked") : agent->core.Start(pod->uid);
  }
  bool IsStopped(const PodPtr& pod) const {
    const std::optional<PodView> view = agent->core.Find(pod->uid);
    return view && view->IsStopped();
  }
  void RunAndStop(const PodPtr& pod) {
    Run(pod);
    REQUIRE(StopPod(pod));
    Until([&] { return IsStopped(pod); });
  }
};

Task<> CheckAnswer(Task<Status> request) {
  const Status answer = co_await request;
  CHECK(answer);
}

PodPtr Database(std::string_view policy = "Always", std::string_view image = "app:1") {
  return SpecPod("db", fmt::format("restartPolicy: {}, containers: [{{name: app, image: '{}'}}]", policy, image));
}

}  // namespace

TEST_CASE_METHOD(MaintenanceRig, "a stopped pod keeps its volumes and stays stopped, whatever happens, until start") {
  const PodPtr pod = Database(GENERATE("Always", "OnFailure", "Never"));
  const std::string event = GENERATE("stop", "agent restart", "reboot", "wipe", "eviction", "shutdown");
  INFO(event);
  RunAndStop(pod);
  if (event == "stop") CHECK(StopPod(pod));
  if (event == "agent restart") RestartAgent();
  if (event == "reboot" || event == "wipe") {
    Reboot(event == "wipe");
    Start();
  }
  if (event == "eviction") loop.Await(agent->core.Evict(pod->uid, {Reason::kEvicted, "Too much. "}, 1s, 10s));
  if (event == "shutdown") loop.Await(agent->core.StopForShutdown(pod->uid, 1s));
  loop.RunFor(1h);
  CHECK(IsStopped(pod));
  CHECK((StatusOf(pod)->phase == Phase::kRunning && StatusOf(pod)->reason == "Stopped" && !IsReady(pod)));
  CHECK(std::get<Waiting>(App(pod).state).reason == "Stopped");
  CHECK((host.folders.at(pod->uid).has_volumes && host.folders.at(pod->uid).logs.at("app").contains(0)));
  CHECK(story == Story{"start app", "stop app"});

  REQUIRE(StartPod(pod));
  UntilReady(pod, 2s);
  CHECK(StartPod(pod));
  RestartAgent();
  loop.RunFor(1min);
  CHECK((IsReady(pod) && StatusOf(pod)->reason.empty()));
  CHECK(story == Story{"start app", "stop app", "start app"});
}

TEST_CASE_METHOD(MaintenanceRig, "an acknowledged stop goes through, and is not shown as done while anything runs") {
  runtime.behaviour = [](const FakeContainer&) { return FakeBehaviour{.stop_delay = 20s}; };
  const PodPtr pod = Database();
  Run(pod);
  REQUIRE(StopPod(pod));
  CHECK_FALSE(IsReady(pod));
  if (GENERATE(false, true)) RestartAgent();
  loop.RunFor(10s);
  CHECK_FALSE(IsStopped(pod));
  Until([&] { return IsStopped(pod); });
  CHECK(runtime.FindAlive(pod->uid, "app") == nullptr);
}

TEST_CASE_METHOD(MaintenanceRig, "a stop that cannot be stored goes ahead, and is not acknowledged until it is") {
  const PodPtr pod = Database();
  Run(pod);
  disk->full = true;
  CHECK_FALSE(StopPod(pod));
  Until([&] { return IsStopped(pod); });
  CHECK_FALSE(StopPod(pod));
  disk->full = false;
  loop.RunFor(1min);
  CHECK(StopPod(pod));
}

TEST_CASE_METHOD(MaintenanceRig, "of a stopped job, what was cut short runs again and what had ended does not") {
  const PodPtr pod =
      SpecPod("job",
              "restartPolicy: Never, activeDeadlineSeconds: 60, initContainers: [{name: init, image: i}], "
              "containers: [{name: a, image: i}, {name: b, image: i}]");
  runtime.behaviour = [](const FakeContainer& container) {
    return container.config.name == "init" ? FakeBehaviour{.exit_after = 1s} : FakeBehaviour{.stop_exit_code = 0};
  };
  Run(pod);
  const int code = GENERATE(0, 1);
  Crash(pod, code, "a");
  loop.RunFor(1s);
  REQUIRE(StopPod(pod));
  loop.RunFor(GENERATE(0s, 3600s));
  story.clear();
  REQUIRE(StartPod(pod));
  loop.RunFor(10s);
  std::erase(story, "stop b");
  CHECK(story == Story{"start init", "start b"});
  Crash(pod, 0, "b");
  UntilPhase(pod, code == 0 ? Phase::kSucceeded : Phase::kFailed);

  CHECK(StopPod(pod).Is(Code::kInvalid));
  CHECK(StartPod(pod));
  loop.RunFor(1h);
  CHECK(story == Story{"start init", "start b"});
}

TEST_CASE_METHOD(MaintenanceRig,
                 "the run that a stop ends is not Ready again, though a start or an edit follows at once") {
  const PodPtr pod = Database();
  Run(pod);
  runtime.latency = 1s;
  REQUIRE(StopPod(pod));
  if (GENERATE(false, true)) {
    Want({Database("Always", "app:2")});
  } else {
    REQUIRE(StartPod(pod));
  }
  Until([&] { return IsReady(pod) || runtime.FindAlive(pod->uid, "app") == nullptr; });
  CHECK_FALSE(IsReady(pod));
}

TEST_CASE_METHOD(MaintenanceRig, "restart starts a stopped pod") {
  const PodPtr pod = Database();
  RunAndStop(pod);
  REQUIRE(loop.Await(agent->core.Restart(pod->uid, "asked")));
  UntilReady(pod);
}

TEST_CASE_METHOD(MaintenanceRig, "requests that wait for a pod's first look take effect in the order they came") {
  const PodPtr pod = Database();
  Run(pod);
  const bool stop_comes_last = GENERATE(false, true);
  const bool by_restart = GENERATE(false, true);
  runtime.latency = 1s;
  RestartAgent();
  Until([&] { return agent->core.Find(pod->uid).has_value(); });
  const auto ask = [&](bool stop) { return CheckAnswer(stop ? agent->core.Stop(pod->uid) : Resume(pod, by_restart)); };
  TaskGroup requests;
  requests.Spawn(ask(!stop_comes_last));
  // The second comes with the first status, before the first has woken.
  const Subscription on_status = agent->statuses.OnChange([&, asked = false](const PodUid&) mutable {
    if (!std::exchange(asked, true)) requests.Spawn(ask(stop_comes_last));
  });
  loop.RunFor(2min);
  CHECK(requests.empty());
  CHECK(IsStopped(pod) == stop_comes_last);
}

TEST_CASE_METHOD(MaintenanceRig, "a restart or a start is on disk before the pod gets a sandbox for it") {
  const PodPtr pod = Database();
  RunAndStop(pod);
  loop.RunFor(1s);
  loop.blocking_latency = 100ms;
  TaskGroup requests;
  requests.Spawn(CheckAnswer(Resume(pod, GENERATE(false, true))));
  Until([&] { return std::ranges::any_of(runtime.SandboxesOf(pod->uid), &FakeSandbox::ready); });
  requests.Cancel();
  Reboot(/*wipe=*/true);
  Start();
  UntilReady(pod);
}

TEST_CASE_METHOD(MaintenanceRig, "an edit takes over the stop, wherever the agent dies") {
  const PodPtr edited = Database("Always", "app:2");
  RunAndStop(Database());
  const Duration lives_for = GENERATE(as<Duration>(), 0ms, 1ms, 3ms, 10ms, 30ms, 1s);
  Want({edited});
  loop.RunFor(lives_for);
  RestartAgent();
  loop.RunFor(1min);
  CHECK(IsStopped(edited));
  CHECK(agent->core.Uids() == std::vector{edited->uid});
  CHECK(story == Story{"start app", "stop app"});
  REQUIRE(StartPod(edited));
  UntilReady(edited);
}

TEST_CASE_METHOD(MaintenanceRig, "a stop that has ended does not come back from a revision whose removal is stuck") {
  const PodPtr old = Database(), edited = Database("Always", "app:2");
  RunAndStop(old);
  KillAgent();
  runtime.fault = [&](const FakeCall& call) { return FakeFault{.hang = call.pod == old->uid}; };
  Want({edited});
  Until([&] { return StatusOf(edited) != nullptr; });
  REQUIRE(StartPod(edited));
  runtime.fault = {};
  RestartAgent();
  UntilReady(edited);
}

TEST_CASE_METHOD(MaintenanceRig, "a start is not acknowledged while an earlier revision's record still has the stop") {
  const PodPtr old = Database(), edited = Database("Always", "app:2");
  RunAndStop(old);
  loop.RunFor(1s);
  disk->full = true;
  CHECK_FALSE(StartPod(old));
  runtime.fault = [&](const FakeCall& call) { return FakeFault{.hang = call.pod == old->uid}; };
  Want({edited});
  Until([&] { return StatusOf(edited) != nullptr; });
  CHECK_FALSE(StartPod(edited));
  disk->full = false;
  loop.RunFor(1min);
  REQUIRE(StartPod(edited));
  runtime.fault = {};
  RestartAgent();
  UntilReady(edited);
}

TEST_CASE_METHOD(MaintenanceRig, "an edit back to a revision whose removal is stuck stores the stop") {
  const PodPtr old = Database(), edited = Database("Always", "app:2");
  Run(old);
  KillAgent();
  runtime.ExitContainer(runtime.FindAlive(old->uid, "app")->id, 0);
  runtime.KillSandbox(runtime.SandboxesOf(old->uid).front()->id);
  if (GENERATE(false, true)) disk->files.clear();
  runtime.fault = [&](const FakeCall& call) { return FakeFault{.hang = call.pod == old->uid}; };
  Want({edited});
  Until([&] { return StatusOf(edited) != nullptr; });
  REQUIRE(StopPod(edited));
  Want({old});
  Until([&] { return !agent->core.Find(edited->uid); });
  loop.RunFor(1s);
  runtime.fault = {};
  RestartAgent();
  loop.RunFor(1min);
  CHECK(IsStopped(old));
}

TEST_CASE_METHOD(MaintenanceRig, "removing the manifest ends the stop") {
  runtime.behaviour = [](const FakeContainer&) { return FakeBehaviour{.stop_delay = 20s}; };
  Run(Database());
  REQUIRE(StopPod(wanted[0]));
  Want({});
  loop.RunFor(GENERATE(1s, 60s));
  Run(Database("Always", GENERATE("app:1", "app:2")));
}

TEST_CASE_METHOD(MaintenanceRig, "a stopped pod keeps its place, and one that has none is not shown as failed") {
  const char* large = "containers: [{name: app, image: i, resources: {requests: {cpu: 3}}}]";
  const PodPtr first = SpecPod("first", large), second = SpecPod("second", large);
  RunAndStop(first);
  Want({first, second});
  UntilPhase(second, Phase::kFailed);
  REQUIRE(StopPod(second));
  CHECK((IsStopped(second) && StatusOf(second)->phase == Phase::kPending));
  REQUIRE(StartPod(first));
  UntilReady(first);
}

TEST_CASE_METHOD(MaintenanceRig, "a cluster's pod cannot be stopped") {
  sources.insert(Source::kApi);
  auto pod = std::make_shared<Pod>(*Database());
  pod->source = Source::kApi;
  Start();
  agent->core.sink().Put(pod);
  UntilReady(pod);
  CHECK(StopPod(pod).Is(Code::kInvalid));
  CHECK(IsReady(pod));
}

}  // namespace podloop
