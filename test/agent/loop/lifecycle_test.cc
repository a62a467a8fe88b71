// The whole agent against the fake runtime, when nothing goes wrong but the pods.

#include "runtime/pleg/pleg.h"
#include "test/agent/loop/rig.h"

namespace podloop {
namespace {

constexpr std::string_view kSidecars = R"(
  initContainers: [{name: a, image: 'app:1', restartPolicy: Always, startupProbe: {tcpSocket: {port: 1}}},
                   {name: setup, image: 'app:1'},
                   {name: b, image: 'app:1', restartPolicy: Always, startupProbe: {tcpSocket: {port: 1}}}],
  containers: [{name: app, image: 'app:1'}])";

FakeBehaviour SetupExits(const FakeContainer& container) {
  return container.config.name == "setup" ? FakeBehaviour{.exit_after = 1s} : FakeBehaviour{.stop_delay = 1s};
}

std::vector<int64_t> GapsInSeconds(const std::vector<TimePoint>& times) {
  std::vector<int64_t> gaps;
  for (size_t i = 1; i < times.size(); ++i) gaps.push_back((times[i] - times[i - 1]) / 1s);
  return gaps;
}

}  // namespace

TEST_CASE_METHOD(Rig, "a pod runs, and its removal leaves nothing") {
  const PodPtr pod = SpecPod("web");
  Run(pod);
  CHECK(StatusOf(pod)->phase == Phase::kRunning);
  CHECK(StatusOf(pod)->pod_ips == std::vector{runtime.SandboxesOf(pod->uid).at(0)->ip});
  CHECK(BareId(App(pod).container_id) == runtime.FindAlive(pod->uid, "app")->id);
  Want({});
  Until([&] { return agent->core.Uids().empty(); });
  loop.RunFor(1s);
  CHECK(runtime.sandboxes().empty());
  CHECK(runtime.containers().empty());
  CHECK(host.folders.empty());
  CHECK(disk->files.empty());
  CHECK(StatusOf(pod) == nullptr);
}

TEST_CASE_METHOD(Rig, "an idle node writes nothing and asks the runtime about no single pod") {
  Run(SpecPod("web", "containers: [{name: app, image: 'app:1', readinessProbe: {tcpSocket: {port: 1}}}]"));
  const int writes = disk->writes;
  const uint64_t asked = runtime.calls(Operation::kContainerStatus);
  const uint64_t listed = runtime.calls(Operation::kListContainers);
  loop.RunFor(10min);
  CHECK(disk->writes == writes);
  CHECK(runtime.calls(Operation::kContainerStatus) == asked);
  CHECK(runtime.calls(Operation::kListContainers) - listed <= 20);
}

TEST_CASE_METHOD(Rig, "an edited pod starts as soon as the old one has stopped") {
  runtime.behaviour = [](auto&) { return FakeBehaviour{.stop_delay = 3s}; };
  Run(SpecPod("web"));
  const PodPtr edited = SpecPod("web", "containers: [{name: app, image: 'app:2'}]");
  Want({edited});
  UntilReady(edited);
  CHECK(story == Story{"start app", "stop app", "start app"});
  CHECK((starts[1] - stops[0]) / 1s == 3);
}

TEST_CASE_METHOD(Rig, "crash back-off doubles to its cap, and old instances go") {
  struct Row {
    const char* annotations;
    Duration node_cap;
    std::vector<int64_t> gaps;
  };
  const Row row = GENERATE(values<Row>({
      {"", 300s, {0, 10, 20, 40, 80, 160, 300, 300}},
      {"", 30s, {0, 10, 20, 30, 30}},
      {"annotations: {podloop.io/max-restart-backoff: 3s}", 300s, {0, 3, 3, 3}},
  }));
  sync.max_restart_backoff = row.node_cap;
  runtime.behaviour = [](auto&) { return FakeBehaviour{.exit_after = 10ms}; };
  const PodPtr pod = SpecPod("crashy", "containers: [{name: app, image: 'app:1'}]", row.annotations);
  Want({pod});
  Until([&] { return starts.size() > row.gaps.size(); }, 1h);
  CHECK(GapsInSeconds(starts) == row.gaps);
  loop.RunFor(1s);
  CHECK(std::get<Waiting>(App(pod).state).reason == "CrashLoopBackOff");
  CHECK((*agent->core.Find(pod->uid)->container_obstacles.at("app").retry_at - starts.back()) / 1s == row.gaps.back());
  CHECK(runtime.containers().size() == 1);
}

TEST_CASE_METHOD(Rig, "ten healthy minutes clear the back-off") {
  const PodPtr pod = SpecPod("web");
  Run(pod);
  Crash(pod);
  loop.RunFor(11min);
  Crash(pod);
  Until([&] { return starts.size() == 3; }, 1s);
}

TEST_CASE_METHOD(Rig, "a dead process is unready before the runtime knows") {
  runtime.exit_lag = 5s;
  const PodPtr pod = SpecPod("web");
  Run(pod);
  Crash(pod);
  Until([&] { return !IsReady(pod); }, 1ms);
  UntilReady(pod, 6s);
  CHECK(App(pod).restart_count == 1);
}

TEST_CASE_METHOD(Rig, "without pidfds an exit is found by the event stream or the relist") {
  runtime.has_pidfds = false;
  runtime.has_events = GENERATE(true, false);
  const PodPtr pod = SpecPod("web");
  Run(pod);
  loop.RunFor(1s);
  Crash(pod);
  Until([&] { return starts.size() == 2; }, runtime.has_events ? 50ms : 1100ms);
}

TEST_CASE_METHOD(Rig, "with pidfds the runtime's events are left to other listeners") {
  runtime.has_events = true;
  const PodPtr pod = SpecPod("web");
  Run(pod);
  Crash(pod);
  loop.RunFor(5min);
  CHECK(starts.size() == 2);
  CHECK(runtime.calls(Operation::kWatchEvents) == 0);
}

TEST_CASE_METHOD(Rig, "a relist does not open the event stream over processes that are just ending") {
  const bool ending = GENERATE(true, false);
  runtime.has_events = true;
  const PodPtr pod = SpecPod("web");
  Run(pod);
  KillAgent();

  runtime.has_pidfds = false;
  Pleg pleg(loop, runtime, runtime, [](const PlegEvent&) {}, [] {});
  REQUIRE(loop.Await(pleg.Observe(runtime, pod->uid)));
  pleg.RelistSoon();
  loop.RunFor(50ms);
  if (ending) {
    Crash(pod);
    runtime.KillSandbox(runtime.SandboxesOf(pod->uid).front()->id);
  }
  loop.RunFor(1min);
  CHECK(runtime.calls(Operation::kWatchEvents) == (ending ? 0 : 1));
}

TEST_CASE_METHOD(Rig, "a job ends as its policy says, with its last words, and gives up its sandbox") {
  const auto [policy, phase, runs] =
      GENERATE(table<const char*, Phase, size_t>({{"Never", Phase::kFailed, 1}, {"OnFailure", Phase::kSucceeded, 2}}));
  host.termination_message = "why";
  runtime.behaviour = [](auto& container) {
    return FakeBehaviour{.exit_after = 1s, .exit_code = container.config.attempt == 0 ? 7 : 0};
  };
  const PodPtr pod =
      SpecPod("job", fmt::format("restartPolicy: {}, containers: [{{name: app, image: 'app:1'}}]", policy));
  Want({pod});
  UntilPhase(pod, phase);
  CHECK_FALSE(runtime.SandboxesOf(pod->uid).at(0)->ready);
  CHECK(std::get<Terminated>(App(pod).state).message == "why");
  loop.RunFor(10min);
  CHECK(starts.size() == runs);
  CHECK(agent->core.status().Find(pod->uid)->finished);
}

TEST_CASE_METHOD(Rig,
                 "a liveness failure restarts that container alone, with the probe's grace, even on a clean exit") {
  const PodPtr pod = SpecPod("web", R"(restartPolicy: OnFailure, containers: [{name: other, image: 'app:1'},
    {name: app, image: 'app:1', livenessProbe: {tcpSocket: {port: 1}, terminationGracePeriodSeconds: 5}}])");
  const bool stubborn = GENERATE(true, false);
  runtime.behaviour = [&](auto&) { return FakeBehaviour{.ignores_sigterm = stubborn}; };
  Run(pod);
  prober.passes = [&](auto&, auto, bool) { return starts.size() > 2; };
  loop.RunFor(5min);
  CHECK(story == Story{"start other", "start app", "stop app", "start app"});
  CHECK((starts[2] - stops[0]) / 1s == (stubborn ? 5 : 0));
  CHECK(events["Killing"] == "Container app failed liveness probe, will be restarted");
}

TEST_CASE_METHOD(Rig, "init containers and sidecars run in order, again in a new sandbox, and stop in reverse") {
  runtime.behaviour = SetupExits;
  const PodPtr pod = SpecPod("web", kSidecars);
  Run(pod);
  const Story up{"start a", "start setup", "start b", "start app"};
  const Story down{"stop app", "stop b", "stop a"};
  CHECK(std::exchange(story, {}) == up);

  SECTION("the app crashes after an agent restart") {
    RestartAgent();
    loop.RunFor(1s);
    Crash(pod);
    loop.RunFor(1s);
    CHECK(story == Story{"start app"});
  }
  SECTION("the sandbox dies") {
    runtime.KillSandbox(runtime.SandboxesOf(pod->uid).at(0)->id);
    loop.RunFor(1min);
    CHECK(Story(story.begin(), story.begin() + 3) == down);
    CHECK(Story(story.begin() + 3, story.end()) == up);
  }
  SECTION("the pod is removed, even while the agent is down") {
    if (GENERATE(true, false)) KillAgent();
    if (GENERATE(true, false)) disk->files.clear();
    Want({});
    loop.RunFor(1min);
    CHECK(story == down);
    CHECK(GapsInSeconds(stops) == std::vector<int64_t>{1, 1});
  }
}

TEST_CASE_METHOD(Rig, "a late answer to a stop in the last sandbox takes nothing from a sidecar's grace period") {
  runtime.behaviour = [](const FakeContainer& container) {
    return FakeBehaviour{.stop_delay = container.config.name == "app" && container.config.attempt == 1 ? 10s : 0s};
  };
  const PodPtr pod = SpecPod("web", R"(initContainers: [{name: side, image: 'app:1', restartPolicy: Always}],
                                       containers: [{name: app, image: 'app:1'}])");
  Run(pod);
  runtime.fault = Once(Operation::kStopContainer, {.reply_delay = 25s});
  runtime.KillSandbox(runtime.SandboxesOf(pod->uid).at(0)->id);
  loop.RunFor(20s);
  REQUIRE(App(pod).restart_count == 1);

  std::vector<Seconds> graces;
  on_change = [&](const FakeChange& change) {
    if (change.container != nullptr && change.kind == FakeChange::Kind::kStopAsked) graces.push_back(change.grace);
  };
  Want({});
  loop.RunFor(1min);
  CHECK(graces == std::vector<Seconds>{30s, 20s});
}

TEST_CASE_METHOD(Rig, "under Never a sidecar that crashes once is run and probed again") {
  runtime.behaviour = [](auto& container) {
    const bool crashes = container.config.name == "b" && container.config.attempt == 0;
    return crashes ? FakeBehaviour{.exit_after = 1s, .exit_code = 1} : SetupExits(container);
  };
  prober.passes = [&](auto& request, auto, bool) { return request.container->name == "a" || starts.size() > 3; };
  const PodPtr pod = SpecPod("job", "restartPolicy: Never," + std::string(kSidecars));
  Run(pod);
  CHECK(story == Story{"start a", "start setup", "start b", "start b", "start app"});
  Crash(pod, 0);
  UntilPhase(pod, Phase::kSucceeded);
  CHECK(runtime.FindAlive(pod->uid, "a") == nullptr);
}

TEST_CASE_METHOD(Rig, "preStop uses up the grace period, and a shorter grace cuts the wait") {
  runtime.behaviour = [](auto&) { return FakeBehaviour{.ignores_sigterm = true}; };
  const PodPtr pod =
      SpecPod("web", "containers: [{name: app, image: 'app:1', lifecycle: {preStop: {sleep: {seconds: 4}}}}]");
  Run(pod);
  const auto delete_with = [&](Seconds grace) {
    auto deleted = std::make_shared<Pod>(*pod);
    deleted->deleted_at = loop.WallNow();
    deleted->deletion_grace = grace;
    agent->core.sink().Put(deleted);
  };
  const TimePoint began = loop.Now();
  delete_with(30s);
  loop.RunFor(10s);
  const auto [grace, lasted] = GENERATE(table<Seconds, int>({{30s, 30}, {3s, 13}}));
  delete_with(grace);
  Until([&] { return runtime.FindAlive(pod->uid, "app") == nullptr; });
  CHECK((stops.at(0) - began) / 1s == 4);
  CHECK((loop.Now() - began) / 1s == lasted);
}

TEST_CASE_METHOD(Rig, "a failed postStart hook kills the container, and the policy applies") {
  prober.hook_succeeds = [&](auto&) { return starts.size() > 1; };
  Run(SpecPod("web", "containers: [{name: app, image: 'app:1', lifecycle: {postStart: {exec: {command: [x]}}}}]"));
  loop.RunFor(1min);
  CHECK(story == Story{"start app", "stop app", "start app"});
  CHECK(events.contains("FailedPostStartHook"));
}

TEST_CASE_METHOD(Rig, "the active deadline fails a pod for good, and an agent restart does not put it off") {
  const PodPtr pod = SpecPod("late", "activeDeadlineSeconds: 20, containers: [{name: app, image: 'app:1'}]");
  Run(pod);
  loop.RunFor(10s);
  RestartAgent();
  UntilPhase(pod, Phase::kFailed);
  CHECK((stops.at(0) - starts.at(0) + 500ms) / 1s == 20);
  Reboot();
  Start();
  loop.RunFor(1min);
  CHECK(StatusOf(pod)->reason == "DeadlineExceeded");
  CHECK(starts.size() == 1);
}

TEST_CASE_METHOD(Rig, "a pod waits, saying why, until what it lacks appears") {
  const PodPtr pod = SpecPod("web", "containers: [{name: app, image: 'app:1', imagePullPolicy: Never}]");
  host.prepare_error = Error{"configmap \"settings\" not found"};
  Want({pod});
  loop.RunFor(1min);
  CHECK(std::get<Waiting>(App(pod).state) == Waiting{"ContainerCreating", "configmap \"settings\" not found"});
  host.prepare_error.reset();
  loop.RunFor(1min);
  CHECK(std::get<Waiting>(App(pod).state).reason == "ErrImageNeverPull");
  runtime.AddImage("app:1");
  UntilReady(pod, 3s);
}

TEST_CASE_METHOD(Rig, "a field that cannot be honoured holds the pod back by name") {
  const PodPtr pod =
      SpecPod("web", "containers: [{name: app, image: 'app:1'}], volumes: [{name: v, gitRepo: {repository: r}}]");
  Want({pod});
  loop.RunFor(5min);
  CHECK(runtime.sandboxes().empty());
  CHECK(StatusOf(pod)->reason == "UnsupportedField");
  CHECK_THAT(std::get<Waiting>(App(pod).state).message, Contains("spec.volumes[0].gitRepo"));
}

TEST_CASE_METHOD(Rig, "a host port goes to the pod that runs, and to a refused one once it is free") {
  constexpr std::string_view kSpec =
      "containers: [{name: app, image: 'app:1', ports: [{containerPort: 80, hostPort: 80}]}]";
  const PodPtr first = SpecPod("z", kSpec), second = SpecPod("a", kSpec);
  Run(first);
  KillAgent();
  Want({second, first});
  UntilPhase(second, Phase::kFailed);
  CHECK(StatusOf(second)->reason == "NodePorts");
  CHECK(story == Story{"start app"});
  Want({second});
  UntilReady(second);
}

TEST_CASE_METHOD(Rig, "a restart on request runs a finished pod again, and skips a back-off") {
  const std::string policy = GENERATE("Never", "Always");
  runtime.behaviour = [](auto&) { return FakeBehaviour{.exit_after = 1s, .exit_code = 3}; };
  const PodPtr pod = SpecPod("job", "restartPolicy: " + policy + ", containers: [{name: app, image: 'app:1'}]");
  Want({pod});
  loop.RunFor(2min);
  const size_t runs = starts.size();
  REQUIRE(loop.Await(agent->core.Restart(pod->uid, "asked")));
  CHECK_FALSE(IsTerminal(StatusOf(pod)->phase));
  Until([&] { return starts.size() == runs + 1; }, 1s);
  if (policy == "Never") UntilPhase(pod, Phase::kFailed);
}

TEST_CASE_METHOD(Rig, "a pod that is stopped for a shutdown keeps its volumes and returns") {
  const PodPtr pod = SpecPod("web", "restartPolicy: OnFailure, containers: [{name: app, image: 'app:1'}]");
  Run(pod);
  facts.shutting_down = true;
  loop.Await(agent->core.StopForShutdown(pod->uid, 10s));
  loop.RunFor(5min);
  CHECK(story == Story{"start app", "stop app"});
  CHECK(host.folders.at(pod->uid).has_volumes);
  Reboot();
  facts.shutting_down = false;
  Start();
  UntilReady(pod);
}

TEST_CASE_METHOD(Rig, "an image changed in place restarts that container in its sandbox") {
  const PodPtr pod = SpecPod("web", "restartPolicy: Never, containers: [{name: app, image: 'app:1'}]");
  Run(pod);
  auto changed = std::make_shared<Pod>(*pod);
  changed->spec.containers[0].image = "app:2";
  changed->spec.containers.push_back(
      {.name = "debug", .role = ContainerRole::kEphemeral, .image = "app:1", .target_container = "app"});
  agent->core.sink().Put(changed);
  loop.RunFor(1min);
  Crash(pod, 1, "debug");
  loop.RunFor(1min);
  CHECK(story == Story{"start app", "stop app", "start app", "start debug"});
  CHECK(runtime.sandboxes().size() == 1);
  CHECK(IsReady(pod));
}

}  // namespace podloop
