// A pod leaves its Services before anything of it is told to stop.

#include "test/agent/loop/rig.h"

namespace podloop {
namespace {

struct WithdrawingRig : Rig {
  WithdrawingRig() { withdraw = std::bind_front(&WithdrawingRig::Withdraw, this); }

  Task<> Withdraw(PodUid uid) {
    const StatusManager::Entry* entry = agent->statuses.Find(uid);
    story.emplace_back(entry == nullptr          ? "withdraw unknown"
                       : entry->leaving          ? "withdraw leaving"
                       : entry->status.IsReady() ? "withdraw ready"
                                                 : "withdraw unready");
    asked_at = loop.Now();
    co_await Sleep(loop, takes);
  }
  bool IsLeaving(const PodPtr& pod) const { return agent->statuses.Find(pod->uid)->leaving; }

  Duration takes = 1s;
  TimePoint asked_at;
};

}  // namespace

TEST_CASE_METHOD(WithdrawingRig, "a pod leaves before it is stopped for any cause, and is back once it runs again") {
  const std::string cause = GENERATE("removal", "restart", "eviction", "shutdown", "deadline", "stop");
  INFO(cause);
  const PodPtr pod = SpecPod("web", fmt::format("{}containers: [{{name: app, image: 'app:1'}}]",
                                                cause == "deadline" ? "activeDeadlineSeconds: 5, " : ""));
  Run(pod);
  CHECK_FALSE(IsLeaving(pod));
  TaskGroup requests;
  if (cause == "removal") Want({});
  if (cause == "restart") REQUIRE(loop.Await(agent->core.Restart(pod->uid, "asked")));
  if (cause == "eviction") requests.Spawn(agent->core.Evict(pod->uid, {Reason::kEvicted, "Too much. "}, 10s, 10s));
  if (cause == "shutdown") requests.Spawn(agent->core.StopForShutdown(pod->uid, 10s));
  if (cause == "stop") REQUIRE(loop.Await(agent->core.Stop(pod->uid)));
  Until([&] { return !stops.empty(); });
  CHECK(story == Story{"start app", "withdraw leaving", "stop app"});
  CHECK(stops[0] >= asked_at + takes);
  if (cause == "removal" || cause == "deadline") return;
  REQUIRE(loop.Await(agent->core.Start(pod->uid)));
  UntilReady(pod);
  CHECK_FALSE(IsLeaving(pod));
}

TEST_CASE_METHOD(WithdrawingRig, "a leftover of which only the name is known is withdrawn too") {
  Run(SpecPod("web"));
  KillAgent();
  Want({});
  Until([&] { return !stops.empty(); });
  CHECK(story == Story{"start app", "withdraw unknown", "stop app"});
}

TEST_CASE_METHOD(WithdrawingRig, "a container that fails its liveness probe is not ready when it is withdrawn") {
  const PodPtr pod =
      SpecPod("web", "containers: [{name: app, image: 'app:1', livenessProbe: {tcpSocket: {port: 80}}}]");
  Run(pod);
  prober.passes = [](auto&&...) { return false; };
  Until([&] { return !stops.empty(); });
  CHECK(story == Story{"start app", "withdraw unready", "stop app"});
}

TEST_CASE_METHOD(WithdrawingRig, "the withdrawal precedes the preStop hook, and costs none of the grace period") {
  runtime.behaviour = [](const FakeContainer&) { return FakeBehaviour{.ignores_sigterm = true}; };
  const PodPtr pod = SpecPod("web",
                             "terminationGracePeriodSeconds: 10, containers: [{name: app, image: 'app:1', "
                             "lifecycle: {preStop: {sleep: {seconds: 2}}}}]");
  prober.hook_begins = [this](const ProbeRequest&) {
    story.emplace_back("preStop");
    return 0s;
  };
  takes = 4s;
  Run(pod);
  Want({});
  Until([&] { return runtime.FindAlive(pod->uid, "app") == nullptr; });
  CHECK(story == Story{"start app", "withdraw leaving", "preStop", "stop app"});
  CHECK(loop.Now() >= asked_at + takes + 10s);
}

TEST_CASE_METHOD(WithdrawingRig, "a withdrawal that hangs holds up a stop for seconds, and an urgent one hardly") {
  const auto [grace, patience] = GENERATE(table<Seconds, Duration>({{30s, 5s}, {1s, 200ms}}));
  takes = 1h;
  const PodPtr pod = SpecPod("web");
  Run(pod);
  loop.Await(agent->core.Evict(pod->uid, {Reason::kEvicted, "Too much. "}, grace, 10s));
  REQUIRE(stops.size() == 1);
  CHECK((stops[0] >= asked_at + patience && stops[0] < asked_at + patience + 100ms));
}

}  // namespace podloop
