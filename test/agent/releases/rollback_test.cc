// Reverts and rollbacks, against a stand-in for the loop.

#include "test/agent/releases/rig.h"
#include "test/support/catch.h"

namespace podloop {
namespace {

TEST_CASE_METHOD(ReleaseRig, "a revision that is not Ready in time is reverted once and for good") {
  RunReady({});
  Write({"v2", kRevert});
  CHECK_THAT(agent->stored_when_given.begin()->second, Contains("trialLeft"));
  SetReady(false);
  loop.RunFor(59s);
  CHECK(Steps() == "-v1 +v2");
  CHECK(Report().reverts_in > 0s);
  loop.RunFor(2s);
  CHECK(Steps() == "-v1 +v2 -v2 +v1");
  CHECK_THAT(agent->stored_when_given.begin()->second, Contains("\"reverted\":true"));
  CHECK_THAT(Report().revisions.at(1).rejection, Contains("1m0s") && Contains("container app"));
  MetricsWriter writer;
  agent->releases.WriteMetrics(writer);
  CHECK_THAT(writer.Take(), Contains("podloop_release_reverts_total 1\n"));

  PowerCut();
  loop.RunFor(1h);
  CHECK(Steps() == "+v1");
  CHECK(Report().state == ReleaseState::kRolledBack);
  CHECK(Report().wanted_revision == 2);
  Write({});
  CHECK(Report().state == ReleaseState::kCurrent);
  Write({"v2", kRevert});
  CHECK(Steps() == "+v1 -v1 +v2");
}

TEST_CASE_METHOD(ReleaseRig, "a trial runs out even if the power keeps failing, whatever the wall clock does") {
  RunReady({});
  Write({"v2", kRevert});
  for (int cuts = 0; agent->Current()->spec.containers[0].image == "v2"; ++cuts) {
    REQUIRE(cuts <= 11);
    loop.StepWallClock(-24h);
    PowerCut();
    loop.RunFor(1s);
  }
  CHECK(Report().state == ReleaseState::kRolledBack);
}

TEST_CASE_METHOD(ReleaseRig, "what passes a trial") {
  struct Row {
    const char* why;
    bool probed;
    Duration ready_for;
    Phase ends;
    bool passes;
  };
  const Row row = GENERATE(values<Row>({
      {"a probe that passes once", true, 0s, Phase::kRunning, true},
      {"no probe, and a crash at once", false, 1s, Phase::kRunning, false},
      {"no probe, and a steady run", false, 6s, Phase::kRunning, true},
      {"a job that succeeds", false, 1s, Phase::kSucceeded, true},
      {"a job that fails", false, 1s, Phase::kFailed, false},
  }));
  INFO(row.why);
  RunReady({});
  Write(row.probed ? WebPod{"v2", kRevert} : WebPod{"v2", kRevert, ""});
  SetReady();
  loop.RunFor(row.ready_for);
  SetReady(false, row.ends);
  loop.RunFor(1h);
  CHECK(Report().running_revision == (row.passes ? 2 : 1));
  CHECK(Report().revisions.at(1).WasReady() == row.passes);
}

TEST_CASE_METHOD(ReleaseRig, "a trial needs a revision to go back to, and begins once the old one has stopped") {
  Write({"v1", kRevert});
  loop.RunFor(1h);
  SetReady();
  agent->slow_stops = true;
  Write({"v2", kRevert});
  loop.RunFor(5min);
  agent->FinishStopping();
  loop.RunFor(59s);
  CHECK(Steps() == "+v1 -v1 +v2");
  loop.RunFor(2s);
  CHECK(steps.back() == "+v1");
}

TEST_CASE_METHOD(ReleaseRig, "a full disk holds back a trial, but not a revert") {
  RunReady({});
  disk->full = true;
  Write({"v2", kRevert});
  loop.RunFor(5min);
  CHECK(Name(Report().waits_for) == "StateDiskFailed");
  disk->full = false;
  loop.RunFor(15s);
  disk->full = true;
  loop.RunFor(2min);
  CHECK(Steps() == "-v1 +v2 -v2 +v1");
}

TEST_CASE_METHOD(ReleaseRig, "rollback runs the last Ready revision until the file changes") {
  RunReady({});
  CHECK(loop.Await(agent->releases.Rollback(kName)).Is(Code::kInvalid));
  CHECK(loop.Await(agent->releases.Rollback("default/other")).Is(Code::kNotFound));
  RunReady({"v2"});
  CHECK(*loop.Await(agent->releases.Rollback(kName)) == 1);
  CHECK(*loop.Await(agent->releases.Rollback(kName)) == 1);
  CHECK(Steps() == "-v2 +v1");
  PowerCut();
  Write({"v3", kRevert});
  loop.RunFor(2min);
  CHECK(Steps() == "+v1 -v1 +v3 -v3 +v1");
  CHECK((*loop.Await(agent->releases.LoadRevision(kName, 2)))->spec.containers[0].image == "v2");
}

TEST_CASE_METHOD(ReleaseRig, "a rollback that cannot be stored goes ahead, but is not acknowledged") {
  RunReady({});
  RunReady({"v2"});
  disk->full = true;
  const auto rolled = loop.Await(agent->releases.Rollback(kName));
  REQUIRE_FALSE(rolled);
  CHECK_THAT(rolled.error().message, Contains("would not outlast a restart") && Contains("no space left"));
  CHECK(Steps() == "-v2 +v1");
}

TEST_CASE_METHOD(ReleaseRig, "a rollback runs the image that was Ready, though its tag has moved") {
  RunReady({});
  images["v1"] = "broken";
  Write({"v1", kRevert});
  CHECK(agent->releases.ImagesToSpare() == std::vector<std::string>{"id1", "v1"});
  loop.RunFor(2min);
  CHECK(steps.back() == "+id1");
  PowerCut();
  CHECK(Steps() == "+id1");
}

TEST_CASE_METHOD(ReleaseRig, "a lost manifest is passed over") {
  RunReady({});
  RunReady({"v2"});
  Write({"v3", kRevert});
  REQUIRE(std::erase_if(disk->files, [](const auto& entry) { return entry.first.find("web_2") != std::string::npos; }));
  loop.RunFor(2min);
  CHECK(steps.back() == "+v1");
}

}  // namespace
}  // namespace podloop
