// An evicted pod gives up what it has written, whatever state the runtime is in.

#include "test/agent/loop/rig.h"

namespace podloop {
namespace {

struct EvictingRig : Rig {
  Task<> Evict(const PodPtr& pod) { return agent->core.Evict(pod->uid, {Reason::kEvicted, "Too much. "}, 1s, 10s); }
  bool HasVolumes(const PodPtr& pod) const { return host.folders.at(pod->uid).has_volumes; }
  void FailEveryChange() {
    runtime.fault = [](const FakeCall& call) {
      return ChangesPod(call.operation) ? FakeFault{.error = Error{"no space left on device"}} : FakeFault{};
    };
  }
};

PodPtr PodWithPolicy(std::string_view policy) {
  return SpecPod("web", fmt::format("restartPolicy: {}, containers: [{{name: app, image: 'app:1'}}]", policy));
}

}  // namespace

TEST_CASE_METHOD(EvictingRig, "an evicted job that may not restart fails and frees its disk") {
  const PodPtr pod = PodWithPolicy("Never");
  Run(pod);
  loop.Await(Evict(pod));
  CHECK(StatusOf(pod)->phase == Phase::kFailed);
  CHECK(StatusOf(pod)->FindCondition("DisruptionTarget") != nullptr);
  CHECK(runtime.containers().empty());
  CHECK_FALSE(HasVolumes(pod));
  loop.RunFor(1h);
  CHECK(story == Story{"start app", "stop app"});
}

TEST_CASE_METHOD(EvictingRig, "an evicted static pod loses its scratch space and returns after a growing back-off") {
  const PodPtr pod = PodWithPolicy(GENERATE("Always", "OnFailure"));
  const bool agent_restarts = GENERATE(false, true);
  Run(pod);
  int evictions = 0;
  for (const Duration delay : {10s, 40s, 160s, 300s}) {
    const TimePoint evicted = loop.Now();
    loop.Await(Evict(pod));
    loop.RunFor(1s);
    if (agent_restarts) RestartAgent();
    loop.RunFor(1s);
    CHECK(runtime.containers().empty());
    CHECK_FALSE(HasVolumes(pod));
    CHECK(StatusOf(pod)->phase == Phase::kRunning);
    CHECK(StatusOf(pod)->reason == "Evicted");
    CHECK(std::get<Waiting>(App(pod).state).message == "Too much. ");
    CHECK(agent->core.Find(pod->uid)->obstacle->retry_at == evicted + delay);
    UntilReady(pod, delay);
    CHECK(starts.back() >= evicted + delay);
    CHECK(App(pod).restart_count == ++evictions);
    CHECK(StatusOf(pod)->reason.empty());
    CHECK(HasVolumes(pod));
  }
  loop.RunFor(11min);
  loop.Await(Evict(pod));
  UntilReady(pod, 11s);
}

TEST_CASE_METHOD(EvictingRig, "after an eviction init containers run again, and work that was done does not") {
  runtime.behaviour = [](const FakeContainer& container) {
    return container.config.name == "app" ? FakeBehaviour{} : FakeBehaviour{.exit_after = 1s};
  };
  const PodPtr pod = SpecPod("job",
                             "restartPolicy: OnFailure, initContainers: [{name: init, image: 'app:1'}], "
                             "containers: [{name: done, image: 'app:1'}, {name: app, image: 'app:1'}]");
  Want({pod});
  loop.RunFor(1min);
  story.clear();
  loop.Await(Evict(pod));
  loop.RunFor(1min);
  CHECK(story == Story{"stop app", "start init", "start app"});
}

TEST_CASE_METHOD(EvictingRig, "a restart on request skips the back-off of an eviction") {
  const PodPtr pod = PodWithPolicy("Always");
  Run(pod);
  loop.Await(Evict(pod));
  REQUIRE(loop.Await(agent->core.Restart(pod->uid, "asked")));
  UntilReady(pod, 1s);
}

TEST_CASE_METHOD(EvictingRig, "a record that still tells of an eviction does not wipe the pod that has returned") {
  const PodPtr pod = PodWithPolicy("Always");
  Run(pod);
  host.on_delete = [&](const PodUid&, bool) { disk->full = true; };
  loop.Await(Evict(pod));
  UntilReady(pod);
  RestartAgent();
  loop.RunFor(1min);
  CHECK(story == Story{"start app", "stop app", "start app"});
  CHECK(HasVolumes(pod));
}

TEST_CASE_METHOD(EvictingRig, "a job that has ended gives up its containers only once its end is on disk") {
  const PodPtr pod = PodWithPolicy("OnFailure");
  Run(pod);
  const bool full = GENERATE(false, true);
  disk->full = full;
  Crash(pod, 0);
  UntilPhase(pod, Phase::kSucceeded);
  loop.Await(Evict(pod));
  CHECK(runtime.containers().empty() == !full);
  RestartAgent();
  loop.RunFor(1min);
  CHECK(StatusOf(pod)->phase == Phase::kSucceeded);
  CHECK(story == Story{"start app"});
}

TEST_CASE_METHOD(EvictingRig, "volumes go when the processes have, though the runtime can write nothing") {
  const PodPtr pod = PodWithPolicy(GENERATE("Always", "Never"));
  Run(pod);
  FailEveryChange();
  runtime.exit_lag = 1h;
  TaskGroup requests;
  GENERATE(true, false) ? Want({}) : requests.Spawn(Evict(pod));
  loop.RunFor(1min);
  CHECK(HasVolumes(pod));
  Crash(pod);
  Until([&] { return !HasVolumes(pod); }, 10s);
}

TEST_CASE_METHOD(EvictingRig, "a stop that is stuck costs a pod that stays none of its volumes") {
  const PodPtr pod = PodWithPolicy("Always");
  Run(pod);
  FailEveryChange();
  facts.shutting_down = true;
  TaskGroup requests;
  requests.Spawn(agent->core.StopForShutdown(pod->uid, 1s));
  Crash(pod);
  loop.RunFor(5min);
  CHECK(HasVolumes(pod));
}

}  // namespace podloop
