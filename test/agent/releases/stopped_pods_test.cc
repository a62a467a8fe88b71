// Releases of a pod that is stopped for maintenance.

#include "test/agent/releases/node_rig.h"

namespace podloop {
namespace {

struct StoppingNode : ReleaseNode {
  void StopTill() { REQUIRE(loop.Await(agent->core.Stop(Report().running->uid))); }
  void StartTill(Duration then = 10s) {
    REQUIRE(loop.Await(agent->core.Start(Report().running->uid)));
    loop.RunFor(then);
  }
};

}  // namespace

TEST_CASE_METHOD(StoppingNode, "an edit of a stopped pod starts, and is on trial, only from the start") {
  Release({});
  StopTill();
  const bool while_down = GENERATE(false, true);
  if (while_down) Halt();
  Release({.command = "bad"});
  if (while_down) Boot();
  loop.RunFor(1h);
  PowerCut(1h);
  CHECK(Starts() == "one");
  CHECK(events["Reverted"] == 0);
  StartTill(50s);
  CHECK(Starts() == "bad");
  loop.RunFor(20s);
  CHECK((Starts() == "one" && IsReady()));
}

TEST_CASE_METHOD(StoppingNode, "a stop in the last moments of a trial is no failure") {
  stop_delay = 20s;
  Release({});
  Release({.command = "bad"}, 78s);
  REQUIRE(events["Reverted"] == 0);
  StopTill();
  loop.RunFor(1h);
  StartTill(50s);
  CHECK(events["Reverted"] == 0);
  loop.RunFor(20s);
  CHECK(events["Reverted"] == 1);
}

TEST_CASE_METHOD(StoppingNode, "a change of configuration does not start a stopped pod") {
  Set(kConfigMap, "conf", "old");
  Release({.container = UsesEnv(kConfigMap, "conf"), .annotations = kOnConfigChange});
  StopTill();
  Set(kConfigMap, "conf", "new");
  loop.RunFor(1h);
  CHECK(Starts() == "one:old");
  StartTill(1h);
  CHECK(Starts() == "one:new");
}

TEST_CASE_METHOD(StoppingNode, "an edit under a fixed UID does not start a stopped pod") {
  const char* name = "till, uid: fixed";
  Release({.name = name});
  StopTill();
  Release({.command = "two", .name = name}, 1h);
  CHECK(Starts() == "one");
  StartTill();
  CHECK(Starts() == "two");
}

TEST_CASE_METHOD(StoppingNode, "an app's pod leaves nothing in the history of a manifest of its name") {
  Release({.command = "done", .spec = "restartPolicy: Never"});
  const size_t before = loop.Await(releases->LoadEvidence("default/till")).size();
  auto pod = std::make_shared<Pod>(*pods[0]);
  pod->source = Source::kApp;
  loop.Await(releases->Keep(
      pod, {.id = ContainerId("other"), .name = "app", .state = InstanceState::kExited, .exit_code = 1}));
  CHECK(loop.Await(releases->LoadEvidence("default/till")).size() == before);
}

}  // namespace podloop
