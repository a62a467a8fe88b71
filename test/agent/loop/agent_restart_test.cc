// What a new agent makes of the node that the last one left.

#include "test/agent/loop/rig.h"

namespace podloop {
namespace {

constexpr std::string_view kProbed = R"(containers: [{name: app, image: 'app:1',
  readinessProbe: {tcpSocket: {port: 1}, periodSeconds: 5}, startupProbe: {tcpSocket: {port: 1}}}])";

}  // namespace

TEST_CASE_METHOD(Rig, "an agent restart changes no status and disturbs no container") {
  const PodPtr ready = SpecPod("ready", kProbed), unready = SpecPod("unready", kProbed);
  prober.passes = [&](auto& request, auto kind, bool) { return request.pod == ready || kind == ProbeKind::kStartup; };
  Want({ready, unready});
  loop.RunFor(1min);
  const std::map<PodUid, PodStatus> before{{ready->uid, *StatusOf(ready)}, {unready->uid, *StatusOf(unready)}};
  RestartAgent();
  CHECK(StatusOf(ready) == nullptr);
  int updates = 0;
  const Subscription watch = agent->core.status().OnChange([&](const PodUid& uid) {
    ++updates;
    CHECK(agent->core.status().Find(uid)->status == before.at(uid));
  });
  loop.RunFor(5min);
  CHECK(updates == 2);
  CHECK(starts.size() == 2);
  CHECK(stops.empty());
}

TEST_CASE_METHOD(Rig, "back-off and attempts hold across agent restarts and clock steps") {
  runtime.behaviour = [](auto&) { return FakeBehaviour{.exit_after = 10ms, .exit_code = 1}; };
  const PodPtr pod = SpecPod("crashy");
  Want({pod});
  for (const Duration step : {Duration(-40s), Duration(10min), -loop.WallNow().time_since_epoch(), Duration(0s)}) {
    const size_t runs = starts.size();
    Until([&] { return starts.size() > std::max<size_t>(runs, 1); }, 5min);
    loop.RunFor(2s);
    loop.StepWallClock(step);
    RestartAgent();
  }
  loop.RunFor(1s);
  REQUIRE(starts.size() == 5);
  CHECK((starts[4] - starts[3]) / 1s == 40);
  CHECK(App(pod).restart_count == 4);
}

TEST_CASE_METHOD(Rig, "a start time in the future does not put off the first probe") {
  const PodPtr pod = SpecPod("web",
                             "containers: [{name: app, image: 'app:1', readinessProbe: {tcpSocket: {port: 1}, "
                             "initialDelaySeconds: 5, periodSeconds: 300}}]");
  Want({pod});
  Until([&] { return !starts.empty(); });
  loop.StepWallClock(-24h);
  if (GENERATE(true, false)) {
    KillAgent();
    disk->files.clear();
    Start();
  }
  UntilReady(pod, 5100ms);
  CHECK(loop.Now() - starts[0] >= 5s);
}

TEST_CASE_METHOD(Rig, "after a reboot that wipes the runtime, counts go on and finished pods stay finished") {
  const PodPtr pod = SpecPod("web"),
               job = SpecPod("job", "restartPolicy: Never, containers: [{name: app, image: 'app:1'}]");
  Want({pod, job});
  UntilReady(job);
  Crash(job, 0);
  for (int restarts = 1; restarts <= 3; ++restarts) {
    UntilReady(pod);
    Crash(pod);
    Until([&] { return App(pod).restart_count == restarts && IsReady(pod); });
  }
  loop.RunFor(1s);
  Reboot(/*wipe=*/true);
  if (GENERATE(true, false)) host.folders.clear();
  Start();
  UntilReady(pod);
  CHECK(App(pod).restart_count == 4);
  CHECK(App(pod).last_state->exit_code == 137);
  CHECK(StatusOf(job)->phase == Phase::kSucceeded);
  CHECK(runtime.ContainersOf(job->uid).empty());
}

TEST_CASE_METHOD(Rig, "leftovers are reaped only when their own source has been heard in full") {
  auto clustered = std::make_shared<Pod>(*SpecPod("clustered"));
  clustered->uid = PodUid("1-2-3");
  clustered->source = Source::kApi;
  clustered->annotations["kubernetes.io/config.source"] = "api";
  const PodPtr dropped = SpecPod("dropped"), old = SpecPod("edited"), edited = SpecPod("edited", kProbed);
  sources.insert(Source::kApi);
  Want({dropped, old});
  agent->core.sink().Put(clustered);
  loop.RunFor(1s);
  KillAgent();
  if (GENERATE(true, false)) sources.erase(Source::kApi);
  host.folders[PodUid("4-5-6")];

  wanted = {edited};
  Start(/*complete=*/false);
  loop.RunFor(10min);
  CHECK(IsReady(edited));
  CHECK(runtime.ContainersOf(old->uid).empty());
  CHECK(runtime.FindAlive(dropped->uid, "app") != nullptr);
  Publish(/*complete=*/true);
  loop.RunFor(10min);
  CHECK(runtime.ContainersOf(dropped->uid).empty());
  CHECK(runtime.FindAlive(clustered->uid, "app") != nullptr);
  CHECK(host.folders.contains(PodUid("4-5-6")));
  CHECK(agent->core.Leftovers().at(0).uid == clustered->uid);
}

TEST_CASE_METHOD(Rig, "a leftover folder is removed, and one that holds a mount is listed") {
  host.folders[PodUid("plain")];
  host.folders[PodUid("mounted")];
  host.mounted.insert(PodUid("mounted"));
  Want({});
  loop.RunFor(1s);
  CHECK(host.folders.size() == 1);
  CHECK(agent->core.Leftovers().at(0).why == "volumes/data is a mount");
}

TEST_CASE_METHOD(Rig, "a newcomer that is heard of first does not take a running pod's host port") {
  constexpr std::string_view kSpec =
      "containers: [{name: app, image: 'app:1', ports: [{containerPort: 80, hostPort: 80}]}]";
  const PodPtr first = SpecPod("z", kSpec), second = SpecPod("a", kSpec);
  Run(first);
  KillAgent();
  StartAgent();
  loop.RunFor(100ms);
  Want({second, first});
  UntilPhase(second, Phase::kFailed);
  CHECK(story == Story{"start app"});
}

TEST_CASE_METHOD(Rig, "a restart before anything has run is remembered, since its sandbox may still be stopping") {
  const PodPtr pod = SpecPod("web", "containers: [{name: app, image: 'app:1', imagePullPolicy: Never}]");
  Want({pod});
  loop.RunFor(1s);
  runtime.fault = Once(Operation::kStopSandbox, {.delay = 20s});
  REQUIRE(loop.Await(agent->core.Restart(pod->uid, "asked")));
  loop.RunFor(1s);
  runtime.AddImage("app:1");
  RestartAgent();
  loop.RunFor(1min);
  CHECK(story == Story{"start app"});
}

TEST_CASE_METHOD(Rig, "a sandbox that an earlier agent's call made late does not let its pod pass a namesake") {
  const PodPtr old = SpecPod("db"), edited = SpecPod("db", "containers: [{name: app, image: 'app:2'}]");
  runtime.behaviour = [](const FakeContainer&) { return FakeBehaviour{.stop_delay = 20s}; };
  runtime.fault = Once(Operation::kRunSandbox, {.delay = 10s});
  Want({edited});
  loop.RunFor(1s);
  KillAgent();
  Run(old);
  Until([&] { return !runtime.SandboxesOf(edited->uid).empty() && runtime.SandboxesOf(edited->uid).front()->ready; });
  Want({edited});
  Until([&] { return runtime.FindAlive(edited->uid, "app") != nullptr; });
  CHECK(runtime.FindAlive(old->uid, "app") == nullptr);
}

TEST_CASE_METHOD(Rig, "nothing is started in a sandbox that an earlier agent may still be stopping") {
  const PodPtr pod = SpecPod("web");
  Run(pod);
  runtime.fault = Once(Operation::kStopSandbox, {.delay = 20s});
  wanted.clear();
  if (GENERATE(true, false)) {
    // The pod is then known by its name alone.
    KillAgent();
    disk->files.clear();
  }
  Want({});
  Until([&] { return runtime.calls(Operation::kStopSandbox) == 1; });
  wanted = {pod};
  RestartAgent();
  loop.RunFor(1min);
  CHECK(story == Story{"start app", "stop app", "start app"});
}

TEST_CASE_METHOD(Rig, "an unstarted instance that an earlier agent may still be removing is not started") {
  runtime.fault = [&, slow_removal = Once(Operation::kRemoveContainer, {.delay = 20s})](const FakeCall& call) {
    const bool refused =
        call.operation == Operation::kStartContainer && runtime.calls(Operation::kRemoveContainer) == 0;
    return refused ? FakeFault{.error = Error{"no"}} : slow_removal(call);
  };
  const PodPtr pod = SpecPod("web");
  Want({pod});
  Until([&] { return runtime.calls(Operation::kRemoveContainer) == 1; });
  RestartAgent();
  loop.RunFor(1min);
  CHECK(story == Story{"start app"});
}

}  // namespace podloop
