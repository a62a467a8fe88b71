// What is kept of revisions and of removed pods.

#include "agent/releases/ledger.h"
#include "test/agent/releases/rig.h"
#include "test/support/catch.h"
#include "test/support/samples.h"

namespace podloop {
namespace {

TEST_CASE_METHOD(ReleaseRig,
                 "a first revision is written once, mirrored if it is Ready, and not again at a new start") {
  const bool gets_ready = GENERATE(true, false);
  const int copies = gets_ready ? 2 : 1;
  Write({});
  loop.RunFor(1min);
  SetReady(gets_ready);
  loop.RunFor(1s);
  CHECK(disk->writes == copies);
  PowerCut();
  loop.RunFor(1min);
  CHECK(disk->writes == copies);
  file = WebPod{"absent"}.Make();
  PowerCut();
  CHECK(Steps() == "+v1");
}

TEST_CASE_METHOD(ReleaseRig, "a revision can be gone back to after the pod was removed and the power cut") {
  RunReady({});
  agent->releases.Remove(file->uid);
  loop.RunFor(1s);
  file = WebPod{"v2", kRevert}.Make();
  PowerCut();
  loop.RunFor(2min);
  CHECK(Steps() == "+v2 -v2 +v1");
}

TEST_CASE_METHOD(ReleaseRig, "the history is bounded, keeps the last Ready revision, and is not written when idle") {
  RunReady({});
  for (int edit = 0; edit < 30; ++edit) Write({"v2", fmt::format("edit: '{}'", edit)});
  CHECK(Report().revisions.size() == kMostRevisions);
  // The ledger and the one Ready manifest are mirrored.
  CHECK(disk->files.size() == kMostRevisions + 2);
  CHECK(*loop.Await(agent->releases.Rollback(kName)) == 1);
  SetReady();
  const int writes = disk->writes;
  loop.RunFor(24h);
  CHECK(disk->writes == writes);
}

TEST_CASE_METHOD(ReleaseRig, "only so many removed pods are remembered") {
  for (int number = 0; number < 120; ++number) {
    auto pod = std::make_shared<Pod>(*WebPod().Make());
    pod->manifest_name = pod->uid.value = std::to_string(number);
    agent->releases.Replace(Source::kFile, {pod}, true);
    loop.RunFor(1s);
  }
  CHECK(agent->releases.Names().size() == 101);
  CHECK(!agent->releases.Report("default/0"));
  CHECK(disk->files.size() == 2 * 100);
}

TEST_CASE_METHOD(ReleaseRig, "the stored samples open whole") {
  for (const char* folder : {"releases", "revisions", "evidence"}) LoadSamples(*disk, folder);
  file = WebPod{"v2", kRevert}.Make();
  PowerCut();
  CHECK(Steps() == "+v1");
  const ReleaseReport report = Report();
  CHECK(report.state == ReleaseState::kRolledBack);
  CHECK(report.revisions.at(0).image_ids.at("app") == "id1");
  CHECK(report.revisions.at(1).reverted);
  const ExitEvidence evidence = loop.Await(agent->releases.LoadEvidence(kName)).at(0);
  CHECK(evidence.revision == 2);
  CHECK(evidence.exit_code == 3);
  CHECK(evidence.log == "last words of sample");
}

TEST_CASE_METHOD(ReleaseRig, "a first-format ledger's config restarts a pod only if the data has changed") {
  const std::string value = GENERATE("1", "2");
  file = WebPod{"v1", kFollowConfig, kUsesKey}.Make();
  const json::object revision{{"number", 1}, {"hash", file->manifest_hash}, {"readyAt", "2026-01-01T00:00:00.000Z"}};
  agent->checkpoints.Save({"releases", 1}, kName,
                          json::object{{"revisions", json::array{revision}},
                                       {"running", 1},
                                       {"config", fmt::format("{:016x}", Fingerprint(R"([[{"a":"1"},{}]])"))},
                                       {"manifest", StorePod(*file)}});
  loop.RunFor(1s);
  conf = StringMap{{"a", value}};
  PowerCut();
  CHECK(Steps() == (value == "1" ? "+v1" : "+v1 restart"));
}

TEST_CASE_METHOD(ReleaseRig, "a pod that never ran and has been forgotten is not told of a change of its data") {
  auto served = std::make_shared<Pod>(*WebPod{.image = "v2", .metadata = "uid: fixed"}.Make());
  served->source = Source::kHttp;
  served->manifest_name = "served";
  agent->releases.Replace(Source::kHttp, {served}, true);
  loop.RunFor(1s);
  Write({.container = kUsesKey, .metadata = "uid: fixed"});
  REQUIRE(Name(Report().waits_for) == "UidInUse");
  for (int number = 0; number < 120; ++number) {
    auto pod = std::make_shared<Pod>(*WebPod().Make());
    pod->manifest_name = pod->uid.value = std::to_string(number);
    agent->releases.Replace(Source::kFile, {pod}, true);
    loop.RunFor(1s);
  }
  REQUIRE(!agent->releases.Report(kName));
  agent->releases.DataChanged("default", {DataKind::kConfigMap, "conf"});
  loop.RunFor(1s);
  CHECK(agent->resyncs == 0);
}

}  // namespace
}  // namespace podloop
