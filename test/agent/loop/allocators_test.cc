// What the lifecycle promises every allocator.

#include "test/agent/loop/device_rig.h"

namespace podloop {
namespace {

class ScriptedAllocator final : public Allocator {
 public:
  explicit ScriptedAllocator(Rig& rig) : rig_(rig) {}

  bool IsNeededBy(const Pod& pod) const override { return pod.name != "plain-node"; }
  bool Holds(const PodUid& uid) const override { return holders.contains(uid); }
  std::vector<PodUid> Holders() const override { return {holders.begin(), holders.end()}; }
  Task<Status> Reserve(PodPtr pod, Occasion occasion) override {
    rig_.story.emplace_back(occasion == Occasion::kNewSandbox ? "reserve" : "confirm");
    holders.insert(pod->uid);
    co_return {};
  }
  void Edit(const Pod& /*pod*/, const Container& /*container*/, cri::ContainerEdits& /*edits*/) const override {}
  Task<Status> Release(PodUid uid) override {
    CHECK(rig_.runtime.FindAlive(uid, "app") == nullptr);
    co_await Sleep(rig_.loop, release_takes);
    if (release_fails) co_return Error{"the driver is away"};
    rig_.story.emplace_back("release");
    holders.erase(uid);
    co_return {};
  }
  void Describe(const Pod& /*pod*/, const Container& /*container*/, Holdings& /*holdings*/) const override {}
  std::string Activity(const PodUid& /*uid*/) const override { return ""; }

  std::set<PodUid> holders;
  Duration release_takes = 1ms;
  bool release_fails = false;

 private:
  Rig& rig_;
};

struct SeamRig : Rig {
  SeamRig() { allocators = {&allocator}; }
  ~SeamRig() { KillAgent(); }
  ScriptedAllocator allocator{*this};
};

TEST_CASE_METHOD(SeamRig, "an allocator is asked before each sandbox and by each agent, and releases at the end") {
  const PodPtr pod = SpecPod("web");
  Run(pod);
  Crash(pod);
  loop.RunFor(1min);
  RestartAgent();
  loop.RunFor(1min);
  runtime.KillSandbox(runtime.FindAlive(pod->uid, "app")->sandbox);
  loop.RunFor(1min);
  Want({});
  loop.RunFor(1min);
  std::erase(story, "stop app");
  CHECK(story == Story{"reserve", "start app", "start app", "confirm", "reserve", "start app", "release"});
}

TEST_CASE_METHOD(SeamRig, "an allocator hears nothing of a pod that does not need it") {
  Run(SpecPod("plain"));
  Want({});
  loop.RunFor(1min);
  CHECK(story == Story{"start app", "stop app"});
}

TEST_CASE_METHOD(SeamRig, "a restart waits for the release that is under way") {
  allocator.release_takes = 20s;
  const PodPtr pod = SpecPod("job", "restartPolicy: Never, containers: [{name: app, image: 'app:1'}]");
  Run(pod);
  Crash(pod, 0);
  UntilPhase(pod, Phase::kSucceeded);
  REQUIRE(loop.Await(agent->core.Restart(pod->uid, "asked")));
  UntilReady(pod);
  CHECK(story == Story{"reserve", "start app", "release", "reserve", "start app"});
}

TEST_CASE_METHOD(SeamRig, "a cluster's pod is finished only when it holds nothing") {
  sources.insert(Source::kApi);
  Start();
  const PodPtr pod = FromCluster(SpecPod("job", "restartPolicy: Never, containers: [{name: app, image: 'app:1'}]"));
  agent->core.sink().Replace(Source::kApi, {pod}, true);
  UntilReady(pod);
  allocator.release_fails = true;
  Crash(pod, 0);
  loop.RunFor(1min);
  CHECK(agent->statuses.Find(pod->uid)->holding);
  CHECK_FALSE(agent->statuses.Find(pod->uid)->finished);
  allocator.release_fails = false;
  Until([&] { return agent->statuses.Find(pod->uid)->finished; });
  CHECK_FALSE(agent->statuses.Find(pod->uid)->holding);
}

TEST_CASE_METHOD(SeamRig, "housekeeping goes on with a release that failed when its pod was removed") {
  Run(SpecPod("web"));
  allocator.release_fails = true;
  Want({});
  loop.RunFor(2min);
  CHECK(agent->core.Uids().empty());
  REQUIRE(agent->core.Leftovers().size() == 1);
  CHECK(agent->core.Leftovers()[0].why == "the driver is away");
  allocator.release_fails = false;
  Until([&] { return agent->core.Leftovers().empty(); });
  CHECK(allocator.holders.empty());
}

}  // namespace
}  // namespace podloop
