// The whole agent against the fake runtime, on its worst days.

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

TEST_CASE_METHOD(Rig, "a static pod that is edited under its explicit uid is replaced") {
  const PodPtr pod = SpecPod("web", "containers: [{name: app, image: 'app:1'}]", "uid: same");
  Run(pod);
  Want({SpecPod("web", "containers: [{name: renamed, image: 'app:1'}]", "uid: same")});
  loop.RunFor(1min);
  CHECK(story == Story{"start app", "stop app", "start renamed"});
}

TEST_CASE_METHOD(Rig, "a forced deletion keeps its short grace when the removal comes in the same turn") {
  runtime.behaviour = [](auto&) { return FakeBehaviour{.ignores_sigterm = true}; };
  const PodPtr pod = SpecPod("web");
  Run(pod);
  auto deleted = std::make_shared<Pod>(*pod);
  deleted->deleted_at = loop.WallNow();
  deleted->deletion_grace = 0s;
  agent->core.sink().Put(deleted);
  agent->core.sink().Remove(pod->uid);
  Until([&] { return runtime.containers().empty(); }, 3s);
}

TEST_CASE_METHOD(Rig, "a new image does not wait out the old one's back-off") {
  runtime.behaviour = [](auto& container) {
    return container.config.user_image == "app:1" ? FakeBehaviour{.exit_after = 10ms, .exit_code = 1} : FakeBehaviour{};
  };
  const PodPtr pod = SpecPod("web");
  Want({pod});
  loop.RunFor(3min);
  auto mended = std::make_shared<Pod>(*pod);
  mended->spec.containers[0].image = "app:2";
  agent->core.sink().Put(mended);
  UntilReady(pod, 1s);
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

}  // namespace podloop
