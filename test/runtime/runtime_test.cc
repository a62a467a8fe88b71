#include <sys/wait.h>
#include <unistd.h>

#include "runtime/pleg/pidfd_watcher.h"
#include "runtime/runtime_monitor.h"
#include "runtime/tracked_runtime.h"
#include "runtime/wording.h"
#include "test/fakecri/fake_runtime.h"
#include "test/support/catch.h"
#include "test/support/sim_loop.h"

namespace podloop {
namespace {

struct OneContainer {
  OneContainer() {
    fake.AddImage("app:1");
    sandbox = *loop.Await(fake.RunSandbox(config));
    id = *loop.Await(fake.CreateContainer(sandbox, {.name = "app", .image_ref = "app:1"}, config));
  }
  void Start() { REQUIRE(static_cast<bool>(loop.Await(fake.StartContainer(id)))); }
  void Spoil(Operation operation, FakeFault fault) {
    fake.fault = [=](const FakeCall& call) { return call.operation == operation ? fault : FakeFault(); };
  }
  template <class T>
  void Begin(Task<T> task, Outcome<T>& outcome) {
    tasks.Spawn(StoreOutcome(std::move(task), outcome, ended));
  }
  InstanceState State() const { return fake.containers().at(id).state; }

  SimLoop loop;
  FakeRuntime fake{loop};
  const PodPtr pod = std::make_shared<Pod>(Pod{.uid = PodUid("u1"), .name = "web"});
  const cri::SandboxConfig config{.metadata = {"web", "default", pod->uid}};
  SandboxId sandbox;
  ContainerId id;
  Recorder recorder;
  std::vector<Event> events;
  Subscription recording = recorder.Subscribe([this](const Pod*, const Event& event) { events.push_back(event); });
  CallTracker tracker{loop, recorder, 2min};
  TrackedRuntime tracked{fake, tracker, pod};
  Condition ended{loop};
  TaskGroup tasks;
};

}  // namespace

TEST_CASE_METHOD(OneContainer, "each call has the kubelet's deadline") {
  fake.fault = [](const FakeCall&) { return FakeFault{.hang = true}; };
  const auto deadline_of = [&](auto task) {
    const TimePoint began = loop.Now();
    const auto reply = loop.Await(std::move(task));
    CHECK(reply.Is(Code::kTimeout));
    return Duration(loop.Now() - began);
  };
  CHECK(deadline_of(tracked.StartContainer(id)) == 2min);
  CHECK(deadline_of(tracked.RunSandbox(config)) == 4min);
  CHECK(deadline_of(tracked.StopContainer(id, 30s)) == 150s);
  CHECK(deadline_of(tracked.ExecSync(id, {"true"}, 5s)) == 125s);

  Outcome<Result<std::string>> pull;
  Outcome<Status> stop;
  Outcome<Status> stream;
  Begin(tracked.PullImage("app:2", {}, {}), pull);
  Begin(tracked.StopContainer(id, Seconds::max()), stop);
  Begin(tracked.WatchEvents([](const PodUid&, const ContainerId&) {}), stream);
  loop.RunFor(5h);
  CHECK_FALSE(pull.has_value());
  loop.RunFor(2h);
  CHECK((pull && pull->Is(Code::kTimeout) && !stop && !stream));
  tasks.Cancel();
}

TEST_CASE_METHOD(OneContainer, "a hung call is listed until it is cancelled") {
  Spoil(Operation::kStartContainer, {.hang = true});
  Outcome<Status> started;
  const TimePoint began = loop.Now();
  Begin(TrackedRuntime(fake, tracker, pod).StartContainer(id), started);
  CHECK(static_cast<bool>(loop.Await(tracked.ListContainers({}))));
  REQUIRE(tracker.InFlight().size() == 1);
  const CallInFlight& call = tracker.InFlight().front();
  CHECK(
      (Name(call.operation) == "StartContainer" && call.pod == pod && call.target == id.value && call.since == began));
  tasks.Cancel();
  CHECK(tracker.InFlight().empty());
}

TEST_CASE_METHOD(OneContainer, "changes and failures go on the timeline, and every call is counted") {
  fake.latency = 3ms;  // The fake spends a start's time in thirds.
  std::ignore = loop.Await(tracked.StartContainer(id));
  std::ignore = loop.Await(tracked.ContainerStatus(id, false));
  std::ignore = loop.Await(tracked.ExecSync(id, {"probe"}, 1s));
  std::ignore = loop.Await(tracked.ImageStatus("absent:1"));
  std::ignore = loop.Await(tracked.ExecSync(id, {"hook", "secret"}, 0s));
  std::ignore = loop.Await(tracked.ContainerStatus(ContainerId("gone"), false));
  std::ignore = loop.Await(TrackedRuntime(fake, tracker).RunSandbox(config));
  REQUIRE(events.size() == 3);
  CHECK((events[0].reason == "StartContainer" && events[0].took == fake.latency));
  CHECK((events[1].reason == "ExecSync" && events[1].message == id.value.substr(0, 13)));
  CHECK_THAT(events[2].message, Contains("gone failed: "));

  MetricsWriter writer;
  tracker.WriteMetrics(writer);
  CHECK_THAT(writer.Take(), Contains("kubelet_runtime_operations_total{operation_type=\"container_status\"} 2\n") &&
                                Contains("operations_errors_total{operation_type=\"container_status\"} 1\n") &&
                                Contains("operations_errors_total{operation_type=\"image_status\"} 0\n") &&
                                Contains("kubelet_run_podsandbox_errors_total{runtime_handler=\"\"} 1\n"));
}

TEST_CASE("the monitor asks seldom while all is well, and soon notices a runtime's return") {
  SimLoop loop;
  FakeRuntime fake(loop);
  fake.SetUp(false);
  RuntimeMonitor monitor(loop, fake);
  int changes = 0;
  const Subscription listening = monitor.OnChange([&] { ++changes; });
  loop.RunFor(1min);
  CHECK_THAT(monitor.health().problem, Contains("is down"));
  CHECK((changes == 1 && fake.calls(Operation::kVersion) < 70));

  fake.network_ready = false;
  fake.SetUp(true);
  loop.RunFor(1100ms);
  CHECK((monitor.health().problem.empty() && !monitor.health().status.network_ready && changes == 2));
  fake.network_ready = true;
  loop.RunFor(1100ms);
  CHECK((monitor.health().status.network_ready && changes == 3));

  const uint64_t before = fake.calls(Operation::kVersion);
  loop.RunFor(65s);
  CHECK((fake.calls(Operation::kVersion) - before == 3 && changes == 3));

  fake.SetUp(false);
  for (int request = 0; request < 100; ++request) monitor.CheckSoon();
  loop.RunFor(10ms);
  CHECK((fake.calls(Operation::kVersion) - before == 4 && changes == 4));
  CHECK(monitor.health().version.runtime_name == "fakecri");

  fake.fault = [](const FakeCall&) { return FakeFault{.hang = true}; };
  fake.SetUp(true);
  loop.RunFor(31s);
  CHECK_THAT(monitor.health().problem, Contains("has not answered"));
}

// The contract test watches real containers end.
TEST_CASE("a process that is not the container's is not watched") {
  UvLoop loop;
  PidfdWatcher watcher(loop);
  const int pid = GENERATE(0, -1, 5'000'000, getpid());
  CHECK(std::holds_alternative<WatchUnavailable>(watcher.Watch(pid, std::string(64, 'a'), [](std::optional<int>) {})));
}

TEST_CASE("an absent process counts as gone only once some pid has led to its container") {
  const pid_t child = fork();
  if (child == 0) _exit(0);
  REQUIRE(child > 0);
  const bool collected = GENERATE(true, false);
  siginfo_t ended{};
  REQUIRE(waitid(P_PID, child, &ended, WEXITED | (collected ? 0 : WNOWAIT)) == 0);

  UvLoop loop;
  PidfdWatcher watcher(loop);
  const auto watch = [&](int pid, std::string_view id) { return watcher.Watch(pid, id, [](std::optional<int>) {}); };
  const std::string id(64, 'a');
  CHECK(std::holds_alternative<ProcessGone>(watch(child, id)) == !collected);
  // Every cgroup has a slash in its path.
  CHECK(std::holds_alternative<Watching>(watch(getpid(), "/")));
  CHECK(std::holds_alternative<ProcessGone>(watch(child, id)));
  CHECK(std::holds_alternative<WatchUnavailable>(watch(getpid(), id)));
  if (!collected) waitpid(child, nullptr, 0);
}

// The fake's own controls, on which the simulator's findings rest.

TEST_CASE_METHOD(OneContainer, "a detached start outlives its caller, and the container cannot be removed meanwhile") {
  Spoil(Operation::kStartContainer, {.delay = 5s});
  CHECK_FALSE(loop.Await(WithTimeout(loop, 1s, fake.StartContainer(id, cri::Caller::kDetached))).has_value());
  CHECK_THAT(loop.Await(fake.RemoveContainer(id)).error().message, Contains("starting state"));
  CHECK(State() == InstanceState::kCreated);
  loop.RunFor(5s);
  CHECK(State() == InstanceState::kRunning);
}

TEST_CASE_METHOD(OneContainer, "any other start is called off when its caller leaves") {
  Spoil(Operation::kStartContainer, {.delay = 5s});
  CHECK_FALSE(loop.Await(WithTimeout(loop, 1s, fake.StartContainer(id))).has_value());
  loop.RunFor(5s);
  CHECK(cri::ExitKindOf(*loop.Await(fake.ContainerStatus(id, false))) == ExitKind::kCalledOff);
}

TEST_CASE_METHOD(OneContainer, "a failed call does nothing, and one whose reply is lost does everything") {
  const bool lost = GENERATE(false, true);
  Spoil(Operation::kStartContainer, {.error = Error{"spoilt"}, .lose_reply = lost});
  CHECK(loop.Await(fake.StartContainer(id)).error().message == "spoilt");
  CHECK(State() == (lost ? InstanceState::kRunning : InstanceState::kCreated));
}

TEST_CASE_METHOD(OneContainer, "going down fails the calls under way and frees the names that they held") {
  Spoil(Operation::kCreateContainer, {.delay = 5s});
  const cri::ContainerConfig second{.name = "second", .image_ref = "app:1"};
  Outcome<Result<ContainerId>> created;
  Begin(fake.CreateContainer(sandbox, second, config), created);
  CHECK(loop.Await(fake.CreateContainer(sandbox, second, config)).Is(Code::kAlreadyExists));
  fake.SetUp(false);
  CHECK(loop.Await(fake.Version()).Is(Code::kUnavailable));
  CHECK((created && created->Is(Code::kUnavailable)));
  fake.SetUp(true);
  CHECK(static_cast<bool>(loop.Await(fake.CreateContainer(sandbox, second, config))));
}

TEST_CASE_METHOD(OneContainer, "a watcher hears of a death before the runtime reports it, and events follow") {
  fake.exit_lag = 50ms;
  fake.has_events = true;
  fake.event_delays = [] { return std::vector<Duration>{0s, 1s}; };
  Start();
  loop.RunFor(2s);
  int heard = 0;
  bool gone = false;
  Outcome<Status> stream;
  Begin(fake.WatchEvents([&](const PodUid&, const ContainerId&) { ++heard; }), stream);
  const ProcessWatch watch =
      fake.Watch(fake.containers().at(id).process.pid, id.value, [&](std::optional<int> code) { gone = code == 1; });
  fake.ExitContainer(id, 1);
  loop.RunFor(10ms);
  CHECK((gone && State() == InstanceState::kRunning && heard == 0));
  loop.RunFor(2s);
  CHECK((State() == InstanceState::kExited && heard == 2));
  tasks.Cancel();
}

TEST_CASE_METHOD(OneContainer, "the observer sees who stopped a container, and a reboot ends everything") {
  using enum FakeChange::Kind;
  std::vector<std::pair<FakeChange::Kind, std::optional<Operation>>> seen;
  fake.on_change = [&](const FakeChange& change) {
    if (change.container != nullptr) seen.emplace_back(change.kind, change.by);
  };
  fake.behaviour = [](const FakeContainer&) { return FakeBehaviour{.stop_delay = 1min}; };
  Start();
  Outcome<Status> stopped;
  Begin(fake.StopContainer(id, 30s), stopped);
  loop.RunFor(10s);
  fake.Reboot();
  CHECK((seen == decltype(seen){{kStarted, {}}, {kStopAsked, Operation::kStopContainer}, {kExited, {}}}));
  CHECK((fake.containers().at(id).exit_code == 255 && !fake.sandboxes().at(sandbox).ready));
  fake.Wipe();
  CHECK(static_cast<bool>(loop.Await(fake.RunSandbox(config))));
  CHECK((fake.ContainersOf(pod->uid).empty() && stopped && stopped->Is(Code::kUnavailable)));
}

}  // namespace podloop
