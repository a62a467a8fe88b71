// Work runs once, long waits blind nobody, and what is exclusive stays so.

#include "test/agent/loop/rig.h"

namespace podloop {
namespace {

constexpr std::string_view kHooked =
    "containers: [{name: app, image: 'app:1', lifecycle: {postStart: {exec: {command: [x]}}}}]";
constexpr std::string_view kOnPort =
    "containers: [{name: app, image: 'app:1', ports: [{containerPort: 80, hostPort: 80}]}]";

PodPtr JobPod(std::string_view policy) {
  return SpecPod("job", fmt::format("restartPolicy: {}, containers: [{{name: app, image: 'app:1'}}]", policy));
}

}  // namespace

TEST_CASE_METHOD(Rig, "a job runs once when the agent or the runtime dies at any point of its life") {
  const PodPtr pod = JobPod(GENERATE("Never", "OnFailure"));
  const bool agent_dies = GENERATE(true, false), runtime_dies = GENERATE(true, false);
  const Duration at = GENERATE(range(0, 60)) * 10ms;
  runtime.latency = 30ms;
  runtime.crashes_leave_debris = true;
  runtime.behaviour = [](auto&) { return FakeBehaviour{.exit_after = 5ms}; };
  Want({pod});
  loop.RunFor(at);
  if (runtime_dies) runtime.SetUp(false);
  if (agent_dies) RestartAgent();
  loop.RunFor(1s);
  runtime.SetUp(true);
  UntilPhase(pod, Phase::kSucceeded);
  CHECK(story == Story{"start app"});
  CHECK(App(pod).restart_count <= (agent_dies && runtime_dies ? 1 : 0));
}

TEST_CASE_METHOD(Rig, "a job whose command cannot be run fails at its first try") {
  runtime.behaviour = [](auto&) { return FakeBehaviour{.start_error = "exec: no such file"}; };
  const PodPtr pod = JobPod("Never");
  Want({pod});
  UntilPhase(pod, Phase::kFailed);
  CHECK(runtime.calls(Operation::kStartContainer) == 1);
  CHECK(std::get<Terminated>(App(pod).state).reason == "StartError");
}

TEST_CASE_METHOD(Rig,
                 "an exit code that the runtime has lost is taken from the kernel, and is never cause for a rerun") {
  runtime.exit_lag = 1s;
  runtime.pidfds_give_exit_codes = GENERATE(true, false);
  const PodPtr pod = JobPod("OnFailure");
  Run(pod);
  Crash(pod, 0);
  runtime.LoseExitCodes();
  UntilPhase(pod, runtime.pidfds_give_exit_codes ? Phase::kSucceeded : Phase::kFailed);
  CHECK(story == Story{"start app"});
}

TEST_CASE_METHOD(Rig, "a probe that finds a finished job dead before the runtime does reruns nothing") {
  runtime.exit_lag = 20s;
  runtime.has_pidfds = GENERATE(true, false);
  const PodPtr pod = SpecPod("job", R"(restartPolicy: OnFailure, containers: [{name: app, image: 'app:1',
    livenessProbe: {tcpSocket: {port: 1}, periodSeconds: 1}}])");
  Run(pod);
  Crash(pod, 0);
  RestartAgent();
  UntilPhase(pod, Phase::kSucceeded);
  CHECK(story == Story{"start app"});
}

TEST_CASE_METHOD(Rig, "SIGTERM sees a start through, and begins no other") {
  runtime.fault = Once(Operation::kStartContainer, {.delay = 20s});
  Want({SpecPod("web", "containers: [{name: app, image: 'app:1'}, {name: next, image: 'app:1'}]")});
  loop.RunFor(1s);
  loop.Await(agent->core.Drain());
  loop.RunFor(1s);
  KillAgent();
  loop.RunFor(1min);
  CHECK(story == Story{"start app"});
}

TEST_CASE_METHOD(Rig, "a job is signalled only once the intent is on disk") {
  const PodPtr pod = SpecPod("job", R"(restartPolicy: Never, containers: [{name: app, image: 'app:1',
    livenessProbe: {tcpSocket: {port: 1}}}])");
  Run(pod);
  loop.blocking_latency = 1s;
  prober.passes = [](auto&, auto, bool) { return false; };
  Until([&] { return !stops.empty(); });
  RestartAgent();
  UntilPhase(pod, Phase::kFailed);
  CHECK(std::get<Terminated>(App(pod).state).exit_code == 0);
}

TEST_CASE_METHOD(Rig, "a restart that has been acknowledged survives the agent's death") {
  loop.blocking_latency = 100ms;
  runtime.behaviour = [](auto&) { return FakeBehaviour{.exit_after = 1s}; };
  const PodPtr pod = JobPod("Never");
  Want({pod});
  UntilPhase(pod, Phase::kSucceeded);
  runtime.fault = Once(Operation::kRunSandbox, {.hang = true});
  REQUIRE(loop.Await(agent->core.Restart(pod->uid, "asked")));
  RestartAgent();
  loop.RunFor(5min);
  CHECK(story == Story{"start app", "start app"});
}

TEST_CASE_METHOD(Rig, "a hung pull, hook or volume does not keep a crashed container from restarting") {
  const PodPtr pod = SpecPod("web", R"(containers: [{name: app, image: 'app:1'},
    {name: slow, image: 'slow:1', lifecycle: {postStart: {exec: {command: [x]}}}}])");
  const std::string_view hung = GENERATE("pull", "hook", "volume");
  runtime.fault = [&](const FakeCall& call) {
    return FakeFault{.hang =
                         hung == "pull" && call.operation == Operation::kPullImage && call.target.starts_with("slow")};
  };
  prober.hook_begins = [&](auto&) { return hung == "hook" ? Duration(1h) : 1ms; };
  Want({pod});
  loop.RunFor(1s);
  if (hung == "volume") host.prepare_delay = 1h;
  loop.RunFor(2min);
  CHECK(IsReady(pod) == (hung == "volume"));
  Crash(pod);
  Until([&] { return App(pod).restart_count == 1 && App(pod).ready; }, 100ms);
  Want({});
  Until([&] { return agent->core.Uids().empty(); }, 1s);
}

TEST_CASE_METHOD(Rig, "a postStart hook that was cut off runs again, and one that had passed does not") {
  int begun = 0;
  prober.hook_begins = [&](auto&) { return ++begun, 5s; };
  const PodPtr pod = SpecPod("web", kHooked);
  Want({pod});
  loop.RunFor(1s);
  RestartAgent();
  loop.RunFor(4s);
  CHECK_FALSE(App(pod).started);
  UntilReady(pod, 2s);
  loop.RunFor(1s);
  RestartAgent();
  UntilReady(pod, 1s);
  CHECK(begun == 2);
  CHECK(story == Story{"start app"});
}

TEST_CASE_METHOD(Rig, "a host port is handed over only when its pod has stopped") {
  runtime.behaviour = [](auto&) { return FakeBehaviour{.stop_delay = 5s}; };
  const PodPtr next = SpecPod("next", kOnPort);
  Run(SpecPod("first", kOnPort));
  if (GENERATE(true, false)) KillAgent();
  Want({next});
  loop.RunFor(1s);
  CHECK(agent->core.Find(next->uid)->stage == PodStage::kQueued);
  UntilReady(next);
  CHECK((starts.at(1) - stops.at(0)) / 1s == 5);
}

TEST_CASE_METHOD(Rig, "of two static pods with one name and one port, the first runs") {
  const PodPtr first = SpecPod("web", kOnPort, "uid: a");
  Want({first, SpecPod("web", kOnPort, "uid: b")});
  loop.RunFor(1min);
  CHECK(story == Story{"start app"});
}

TEST_CASE_METHOD(Rig, "a container that its pod's spec no longer names does not trip the agent") {
  Run(SpecPod("web", kHooked, "uid: same"));
  KillAgent();
  disk->files.clear();
  Run(SpecPod("web", "containers: [{name: renamed, image: 'app:1'}]", "uid: same"));
  CHECK(story == Story{"start app", "stop app", "start renamed"});
}

TEST_CASE_METHOD(Rig, "a refused static pod runs once the cause has gone") {
  const PodPtr pod = SpecPod("web", "nodeSelector: {disk: fast}, containers: [{name: app, image: 'app:1'}]");
  facts.shutting_down = true;
  Want({pod});
  UntilPhase(pod, Phase::kFailed);
  CHECK(StatusOf(pod)->reason == "NodeShutdown");
  facts.shutting_down = false;
  agent->core.ResyncAll();
  Until([&] { return StatusOf(pod)->reason == "NodeAffinity"; }, 1s);
  facts.labels["disk"] = "fast";
  agent->core.RetryRefused();
  UntilReady(pod, 1s);
}

TEST_CASE_METHOD(Rig, "a clean-up that cannot finish is reported and retried, and blocks no deletion") {
  const PodPtr pod = JobPod("Never");
  Run(pod);
  host.mounted.insert(pod->uid);
  Crash(pod, 0);
  Until([&] { return agent->statuses.Find(pod->uid)->finished; }, 1s);
  CHECK(agent->core.Find(pod->uid)->obstacle->message == "volumes/data is a mount");
  SECTION("the mount goes") {
    host.mounted.clear();
    Until([&] { return !host.folders.at(pod->uid).has_volumes; }, 11s);
  }
  SECTION("the pod goes") {
    Want({});
    Until([&] { return agent->core.Uids().empty(); }, 1s);
    CHECK(events["FailedCleanUp"] == "volumes/data is a mount");
    host.mounted.clear();
    Until([&] { return host.folders.empty(); }, 6min);
  }
}

TEST_CASE_METHOD(Rig, "a pod has not finished while a driver has its volume mounted") {
  const PodPtr pod = JobPod("Never");
  Run(pod);
  host.release_error = Error{"the driver is away", Code::kUnavailable, Reason::kFailedUnmount};
  Crash(pod, 0);
  loop.RunFor(1h);
  CHECK_FALSE(agent->statuses.Find(pod->uid)->finished);
  CHECK(events["FailedUnmount"] == "the driver is away");
  host.release_error.reset();
  Until([&] { return agent->statuses.Find(pod->uid)->finished; }, 11s);
}

TEST_CASE_METHOD(Rig, "a cluster's pod that takes over a static pod's uid leaves nothing behind") {
  sources.insert(Source::kApi);
  const PodPtr dumped = SpecPod("web", kOnPort, "uid: same");
  Run(dumped);
  auto clustered = std::make_shared<Pod>(*dumped);
  clustered->source = Source::kApi;
  clustered->name = "other";
  agent->core.sink().Put(clustered);
  loop.RunFor(1s);
  agent->core.sink().Remove(clustered->uid);
  loop.RunFor(1min);
  Run(SpecPod("web"));
  CHECK(agent->core.Uids().size() == 1);
}

}  // namespace podloop
