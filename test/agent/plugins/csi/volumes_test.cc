#include "base/net/sha256.h"
#include "base/text.h"
#include "test/agent/plugins/csi/rig.h"

namespace podloop::csi {
namespace {

StringMap ToMap(const Pairs& pairs) {
  StringMap map;
  for (const wire::Pair& pair : pairs) map[pair.key()] = pair.value();
  return map;
}

TEST_CASE_METHOD(GrpcRig, "a volume is attached, staged once for its pods, and listed until it is unstaged") {
  SetSpec("'podInfoOnMount': true");
  fake.store.Put({"secrets", "vault", "stage"}, Json("{'data': {'key': '" + EncodeBase64("s\xff") + "'}}"));
  also = [&](const FakeDriver::Work&) { CHECK(controller.InUse() == Strings{std::string(kInUse)}); };
  to_attach = {TheVolume()};
  Register();
  const std::string csi = ", 'fsType': 'ext4', 'nodeStageSecretRef': {'name': 'stage', 'namespace': 'vault'}";
  for (const char* pod : {"a", "b"}) {
    const Result<BoundVolume> bound = SetUp(ClaimOf(pod, csi, ", 'mountOptions': ['noatime']"));
    CHECK(bound->host_path.path == fmt::format("{}/pods/{}/volumes/kubernetes.io~csi/pv/mount", layout.root, pod));
  }
  CHECK(ToMap(driver.last_stage.secrets()) == StringMap{{"key", "s\xff"}});
  CHECK(ToMap(driver.last_stage.volume_context()).empty());
  CHECK(driver.last_stage.access().mount().flags(0) == "noatime");
  CHECK(ToMap(driver.last_publish.publish_context()) == StringMap{{"lun", "4"}});
  CHECK(ToMap(driver.last_publish.volume_context()).at("csi.storage.k8s.io/serviceAccount.name") == "robot");
  CHECK(driver.last_publish.secrets().empty());

  to_attach.clear();
  CHECK(TearDown("a"));
  // The records are the kubelet's, to the letter.
  REQUIRE(Files().size() == 2);
  for (const std::string& file : Files()) CHECK(Contents(layout.root + file) == Contents(std::string(kSamples) + file));
  CHECK(TearDown("b"));
  CHECK(Until([&] { return !controller.IsAttached(TheVolume()); }));
  CHECK(driver.calls == Strings{"Stage", "Publish", "Publish", "Unpublish", "Unpublish", "Unstage"});
  CHECK(Files().empty());
}

TEST_CASE_METHOD(GrpcRig, "a call is undone unless the driver has refused it for good") {
  const auto [status, undone] = GENERATE(table<StatusCode, bool>({{StatusCode::kInvalidArgument, false},
                                                                  {StatusCode::kUnknown, false},
                                                                  {StatusCode::kAborted, true},
                                                                  {StatusCode::kInternal, true},
                                                                  {StatusCode::kResourceExhausted, true},
                                                                  {StatusCode::kDeadlineExceeded, true}}));
  const Verb verb = GENERATE(Verb::kStage, Verb::kPublish);
  FailEach(verb, Failing(status, "no such\ndisk"));
  Register();
  const std::string message = SetUp(ClaimOf("a")).error().message;
  CHECK_THAT(message, Contains(fmt::format("CSI driver disk.test: Node{}Volume failed", FakeDriver::NameOf(verb))));
  CHECK_THAT(message, Contains("no such\\ndisk"));
  CHECK(TearDown("a"));
  CHECK(Until([&] { return Metrics().find("podloop_csi_volumes") == std::string::npos; }));
  CHECK(std::ranges::count(driver.calls, verb == Verb::kStage ? "Unstage" : "Unpublish") == (undone ? 1 : 0));
  CHECK(Files().empty());
}

TEST_CASE_METHOD(GrpcRig, "an inline volume needs its mode, and gets tokens that no error shows") {
  fake.store.Put({"secrets", "default", "login"}, Json("{'data': {'key': '" + EncodeBase64("open-sesame") + "'}}"));
  fake.intercept = [](const ApiRequest& request) -> std::optional<ApiReply> {
    if (!request.path.ends_with("/robot/token")) return std::nullopt;
    CHECK_THAT(request.body, Contains(R"("audiences":["vault"])") && Contains(R"("kind":"Pod")"));
    return ApiReply{201, R"({"spec":{"expirationSeconds":600},"status":{"token":"a.jwt","expirationTimestamp":"T"}})"};
  };
  const std::string source = "csi: {driver: disk.test, readOnly: true, nodePublishSecretRef: {name: login}}";
  Register();
  CHECK_THAT(SetUp(RequestOf("a", source)).error().message, Contains("Ephemeral"));

  const bool in_secrets = GENERATE(false, true);
  SetSpec(
      fmt::format("'volumeLifecycleModes': ['Ephemeral'], 'tokenRequests': [{{'audience': 'vault'}}], "
                  "'serviceAccountTokenInSecrets': {}",
                  in_secrets));
  CHECK(Until([&] { return !driver.published.empty(); }));
  CHECK(SetUp(RequestOf("a", source))->read_only);
  const wire::Publish& asked = driver.last_publish;
  CHECK(asked.volume_id() == "csi-" + Sha256Hex("av"));
  CHECK((asked.read_only() && asked.staging_path().empty() && ToMap(asked.secrets()).at("key") == "open-sesame"));
  CHECK(ToMap(in_secrets ? asked.secrets() : asked.volume_context())["csi.storage.k8s.io/serviceAccount.tokens"] ==
        R"({"vault":{"token":"a.jwt","expirationTimestamp":"T"}})");
  CHECK(asked.volume_context().empty() == in_secrets);

  FailEach(Verb::kPublish, Failing(StatusCode::kUnauthenticated, "bad login open-sesame with a.jwt"));
  CHECK_THAT(SetUp(RequestOf("b", source)).error().message, EndsWith("bad login <hidden> with <hidden>"));
  StartAgent();
  Register();
  CHECK(TearDown("a"));
  CHECK(driver.calls.back() == "Unpublish");
  CHECK(Files().empty());
}

TEST_CASE_METHOD(GrpcRig, "data in a target is never removed, and keeps the pod from finishing") {
  Register();
  const std::string file = SetUp(ClaimOf("a"))->host_path.path + "/file";
  REQUIRE(WriteFile(file, "precious", 0600));
  CHECK_THAT(TearDown("a").error().message, Contains("holds data"));
  CHECK(Contents(file) == "precious");
  CHECK(Files().size() == 3);
  CHECK(driver.staged.size() == 1);
}

TEST_CASE_METHOD(SimRig, "a hung call is named, holds up no other volume, and is undone when it lands late") {
  driver.fault = [](const FakeDriver::Work& work) {
    return FakeDriver::Fault{.delay = work.volume == "vol-1" && work.verb == Verb::kPublish ? 5min : 0min};
  };
  SetSpec("'attachRequired': false, 'volumeLifecycleModes': ['Persistent', 'Ephemeral']");
  Register();
  CHECK(SetUp(ClaimOf("a")).error().message == "CSI driver disk.test has not answered NodePublishVolume yet");
  CHECK(SetUp(RequestOf("b", "csi: {driver: disk.test}")));
  CHECK(TearDown("b"));
  CHECK_FALSE(TearDown("a"));
  loop.RunFor(3min);
  CHECK_THAT(TearDown("a").error().message, Contains("NodeUnpublishVolume failed") && Contains("Aborted"));
  CHECK(Until([&] { return Files().empty(); }));
  CHECK((driver.published.empty() && driver.staged.empty()));
  CHECK(TearDown("a"));
}

TEST_CASE_METHOD(SimRig, "a pod waits for a driver that is away, to start and to finish") {
  CHECK_THAT(SetUp(ClaimOf("a")).error().message, Contains("disk.test not found in the list of registered"));
  CHECK(SetUp(ClaimOf("never")).Is(Code::kUnavailable));
  CHECK(TearDown("never"));
  Register();
  CHECK(SetUp(ClaimOf("a")));
  storage->plugins().Deregister(plugin, nullptr);
  CHECK(SetUp(ClaimOf("a")));
  CHECK_THAT(TearDown("a").error().message, Contains("disk.test not found"));
  FailEach(Verb::kUnpublish, {.failure = Failing(StatusCode::kNotFound).failure, .done_anyway = true});
  Register();
  CHECK(TearDown("a"));
}

TEST_CASE_METHOD(SimRig, "the driver is left alone until the volume is attached") {
  const bool counts = GENERATE(false, true);
  SetSpec(counts ? "'nodeAllocatableUpdatePeriodSeconds': 3600" : "");
  Register();
  CHECK_THAT(SetUp(ClaimOf("a")).error().message, Contains("has not attached it"));
  driver.info.set_max_volumes(3);
  fake.store.Put({"volumeattachments", "", AttachmentName(TheVolume(), "node")},
                 Json("{'status': {'attachError': {'message': 'no slot', 'errorCode': 8}}}"));
  loop.RunFor(1min);
  CHECK_THAT(SetUp(ClaimOf("a")).error().message, EndsWith("no slot"));
  CHECK(driver.calls.empty());
  CHECK(failed["a"] == (counts ? "VolumeAttachmentLimitExceeded" : ""));
  CHECK(JsonView(Object("csinodes")["spec"]["drivers"].Items().at(0))["allocatable"]["count"].Int() ==
        (counts ? 3 : 0));
  CHECK(TearDown("a"));
  CHECK(Until([&] { return controller.InUse().empty(); }));
}

TEST_CASE_METHOD(SimRig, "a ReadWriteOncePod volume goes to one pod at a time") {
  const std::string once = ", 'accessModes': ['ReadWriteOncePod']";
  Register();
  REQUIRE(SetUp(ClaimOf("a", "", once)));
  CHECK_THAT(SetUp(ClaimOf("b", "", once)).error().message, Contains("another pod has it"));
  CHECK(TearDown("a"));
  CHECK(SetUp(ClaimOf("b", "", once)));
}

TEST_CASE_METHOD(SimRig, "an unstage that fails is told on the Node") {
  Register();
  REQUIRE(SetUp(ClaimOf("a")));
  FailEach(Verb::kUnstage, Failing(StatusCode::kInternal, "device is busy"));
  CHECK(TearDown("a"));
  loop.RunFor(1min);
  CHECK_THAT(events["FailedUnmount"], Contains("device is busy"));
}

TEST_CASE_METHOD(SimRig, "a block volume's link is its record, and a target that is no device is refused") {
  Register();
  const VolumeRequest request = ClaimOf("a", "", ", 'volumeMode': 'Block'");
  CHECK_THAT(SetUp(request).error().message, Contains("is not a block device"));
  CHECK(driver.last_publish.access().has_block());
  CHECK(driver.last_publish.target_path() == layout.root + "/plugins/kubernetes.io/csi/volumeDevices/publish/pv/a");
  CHECK(Files() == Strings{"/plugins/kubernetes.io/csi/volumeDevices/pv/data/vol_data.json",
                           "/pods/a/volumeDevices/kubernetes.io~csi/pv"});
  CHECK_THAT(SetUp(ClaimOf("b")).error().message, Contains("same volumeHandle"));
  StartAgent();
  Register();
  CHECK(TearDown("a"));
  CHECK(Until([&] { return Files().empty(); }));
  CHECK((driver.published.empty() && driver.staged.empty()));
}

}  // namespace
}  // namespace podloop::csi
