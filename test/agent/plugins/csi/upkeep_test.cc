// What is done for a volume while it is published.

#include "test/agent/plugins/csi/rig.h"

namespace podloop::csi {
namespace {

TEST_CASE_METHOD(SimRig, "a volume is published again at each sync if its driver asks, and stays if that fails") {
  const bool asks = GENERATE(false, true);
  SetSpec(fmt::format("'attachRequired': false, 'requiresRepublish': {}", asks));
  Register();
  REQUIRE(SetUp(ClaimOf("a")));
  FailEach(Verb::kPublish, Failing(StatusCode::kInvalidArgument));
  for (int sync = 0; sync < 2; ++sync) {
    loop.RunFor(1min);
    CHECK(SetUp(ClaimOf("a")));
  }
  loop.RunFor(1min);
  CHECK(std::ranges::count(driver.calls, "Publish") == (asks ? 3 : 1));
  CHECK(events.contains("FailedMount") == asks);
  CHECK(Files().size() == 2);
}

TEST_CASE_METHOD(SimRig, "a file system grows, or its claim says why not") {
  const auto [status, state, tries] = GENERATE(table<StatusCode, std::string, int>({
      {StatusCode::kOk, "", 1},
      {StatusCode::kOutOfRange, "NodeResizeInfeasible", 1},
      {StatusCode::kFailedPrecondition, "NodeResizeInProgress", 1},
      {StatusCode::kUnknown, "NodeResizeInProgress", 2},
  }));
  const ObjectStore::Key key{"persistentvolumeclaims", "default", "claim"};
  fake.store.Put({"persistentvolumes", "", "pv"}, Json("{'spec': {'capacity': {'storage': '2Gi'}}}"));
  fake.store.Put(key,
                 Json("{'spec': {'volumeName': 'pv'}, 'status': {'capacity': {'storage': '1Gi'}, "
                      "'allocatedResources': {'storage': '2Gi'}, 'conditions': [{'type': 'FileSystemResizePending'}], "
                      "'allocatedResourceStatuses': {'storage': 'NodeResizePending'}}}"));
  driver.capabilities.insert(Capability::kExpand);
  const bool grows = status == StatusCode::kOk;
  if (!grows) FailEach(Verb::kExpand, Failing(status));
  Register();
  for (int sync = 0; sync < 2; ++sync) {
    CHECK(SetUp(ClaimOf("a")));
    loop.RunFor(1min);
  }
  const JsonView claim = fake.store.Find(key)["status"];
  CHECK(std::ranges::count(driver.calls, "Expand") == tries);
  CHECK(driver.last_expand.range().required_bytes() == (grows ? int64_t{2} << 30 : 0));
  CHECK(claim["capacity"]["storage"].Text() == (grows ? "2Gi" : "1Gi"));
  CHECK(claim["allocatedResourceStatuses"]["storage"].Text() == state);
  CHECK(claim["conditions"].Items().size() == (grows ? 0 : status == StatusCode::kFailedPrecondition ? 1 : 2));
  CHECK(events.contains(grows ? "FileSystemResizeSuccessful" : "VolumeResizeFailed"));
  CHECK(fake.served["POST events"] == 1);
}

TEST_CASE_METHOD(SimRig, "a shared claim has one series, which goes when the driver stops answering") {
  driver.capabilities.insert(Capability::kMeasure);
  Register();
  REQUIRE((SetUp(ClaimOf("a")) && SetUp(ClaimOf("b"))));
  loop.RunFor(1s);
  const std::string series =
      "\nkubelet_volume_stats_used_bytes{namespace=\"default\",persistentvolumeclaim=\"claim\"} 300";
  const std::string metrics = Metrics();
  CHECK((metrics.find(series) != std::string::npos && metrics.find(series) == metrics.rfind(series)));
  CHECK(storage->UsageOf(PodUid("b")).at(0).volume == "v");
  FailEach(Verb::kMeasure, {.hangs = true});
  loop.RunFor(90s);
  CHECK(TearDown("a"));
  loop.RunFor(3min);
  CHECK_THAT(Metrics(), !Contains("kubelet_volume_stats"));
}

}  // namespace
}  // namespace podloop::csi
