#include <sys/stat.h>

#include "base/net/sha256.h"
#include "base/text.h"
#include "runtime/volumes/mounts.h"
#include "test/agent/plugins/csi/rig.h"

namespace podloop::csi {
namespace {

using rpc::StatusCode;

constexpr std::string_view kInUse = "kubernetes.io/csi/disk.test^vol-1";
constexpr std::string_view kSamples = "test/samples/csi";

VolumeId TheVolume() { return {"disk.test", "vol-1"}; }

FakeDriver::Fault Failing(StatusCode status, std::string message = "injected") {
  return {.failure = rpc::Failure{status,
                                  {std::move(message), status == StatusCode::kUnavailable ? Code::kUnavailable
                                                       : status == StatusCode::kNotFound  ? Code::kNotFound
                                                                                          : Code::kFailed}}};
}

StringMap ToMap(const Pairs& pairs) {
  StringMap map;
  for (const wire::Pair& pair : pairs) map[pair.key()] = pair.value();
  return map;
}

TEST_CASE_METHOD(GrpcRig, "a driver is listed while an instance of it is registered") {
  driver.info.set_max_volumes(16);
  PutPairs({{"disk.test/rack", "r1"}}, driver.info.mutable_topology()->mutable_segments());
  Register();
  const auto listed = [&] { return Object("csinodes")["spec"]["drivers"].Value(); };
  const json::value entry = Json(
      "[{'name': 'disk.test', 'nodeID': 'machine', 'topologyKeys': ['disk.test/rack'], 'allocatable': {'count': 16}}]");
  CHECK(listed() == entry);
  CHECK(JsonView(Object("csinodes")["metadata"]["ownerReferences"].Items().at(0))["uid"].Text() == node.uid());
  const auto annotation = [&] { return Object("nodes")["metadata"]["annotations"]["csi.volume.kubernetes.io/nodeid"]; };
  CHECK(annotation().Text() == R"({"disk.test":"machine"})");

  const Plugin old = plugin;
  Register();
  storage->plugins().Deregister(old, &plugin);
  CHECK(SetUp(ClaimOf("a")));
  CHECK(fake.served["PUT csinodes"] == 1);

  storage->plugins().Deregister(plugin, nullptr);
  CHECK(Until([&] { return listed() == json::array() && !annotation(); }));
  CHECK(Object("nodes")["metadata"]["labels"]["disk.test/rack"].Text() == "r1");
}

TEST_CASE_METHOD(GrpcRig, "a driver that does not fit the node is told why") {
  const std::string why = GENERATE("version 1", "letters", "no node id", "the Node's label is r2");
  if (why == "version 1") plugin.versions = {"0.3.0", "2.0.0"};
  if (why == "letters") plugin.name = "../disk";
  if (why == "no node id") driver.info.clear_node_id();
  fake.Patch({"nodes", "", "node"}, Json("{'metadata': {'labels': {'rack': 'r2'}}}"));
  PutPairs({{"rack", "r1"}}, driver.info.mutable_topology()->mutable_segments());
  CHECK_THAT(Run(storage->plugins().Register(plugin)).error().message, Contains(why));
  CHECK(Object("csinodes")["spec"]["drivers"].Items().empty());
}

TEST_CASE_METHOD(SimRig, "a driver registers during an outage, and a CSINode of an earlier Node is replaced") {
  fake.SetDown(true);
  fake.store.Put({"csinodes", "", "node"},
                 Json("{'metadata': {'ownerReferences': [{'uid': 'old'}]}, 'spec': {'drivers': [{'name': 'gone'}]}}"));
  Register();
  fake.SetDown(false);
  loop.RunFor(2min);
  const json::array& drivers = Object("csinodes")["spec"]["drivers"].Items();
  CHECK((drivers.size() == 1 && JsonView(drivers[0])["name"].Text() == "disk.test"));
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

TEST_CASE_METHOD(GrpcRig, "what the kubelet left is undone only when its pod is released") {
  std::filesystem::copy(kSamples, layout.root, std::filesystem::copy_options::recursive);
  fake.Patch({"nodes", "", "node"}, Json(fmt::format("{{'status': {{'volumesInUse': ['{0}', '{0}-gone']}}}}", kInUse)));
  StartAgent();
  Register();
  CHECK(Until([&] { return controller.InUse() == Strings{std::string(kInUse)}; }));
  CHECK(TearDown("another"));
  CHECK(driver.calls.empty());
  CHECK(TearDown("b"));
  CHECK(Until([&] { return controller.InUse().empty(); }));
  CHECK(driver.calls == Strings{"Unpublish", "Unstage"});
  CHECK(Files().empty());
}

TEST_CASE_METHOD(GrpcRig, "a staging whose pods have all gone is found and undone") {
  std::filesystem::copy(kSamples, layout.root, std::filesystem::copy_options::recursive);
  std::filesystem::remove_all(layout.Pods());
  StartAgent();
  Register();
  CHECK(Until([&] { return Files().empty(); }));
  CHECK(driver.calls == Strings{"Unstage"});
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
  driver.abilities.insert(Ability::kExpand);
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
  driver.abilities.insert(Ability::kMeasure);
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

TEST_CASE_METHOD(SimRig, "a ReadWriteOncePod volume goes to one pod at a time") {
  const std::string once = ", 'accessModes': ['ReadWriteOncePod']";
  Register();
  REQUIRE(SetUp(ClaimOf("a", "", once)));
  CHECK_THAT(SetUp(ClaimOf("b", "", once)).error().message, Contains("another pod has it"));
  CHECK(TearDown("a"));
  CHECK(SetUp(ClaimOf("b", "", once)));
}

TEST_CASE_METHOD(SimRig, "a folder that cannot be read holds up no other pod, and keeps every volume in use") {
  std::filesystem::create_directories(layout.Pods());
  std::filesystem::create_symlink("loop", layout.Pods() + "/loop");
  folder.Write("root/pods/stray-file", "");
  StartAgent();
  loop.RunFor(1s);
  fake.Patch({"nodes", "", "node"}, Json(fmt::format("{{'status': {{'volumesInUse': ['{}-unknown']}}}}", kInUse)));
  Register();
  CHECK(SetUp(ClaimOf("a")));
  CHECK(TearDown("a"));
  loop.RunFor(1min);
  CHECK(controller.InUse().size() == 1);
}

// Its driver mounts for real.
struct MountingRig : SimRig {
  MountingRig() {
    RequireMounts();
    REQUIRE(mount("node", folder.path().c_str(), "tmpfs", 0, nullptr) == 0);
    folder.Write("disk/file", "precious");
    also = [this](const FakeDriver::Work& work) {
      if (work.verb == Verb::kUnpublish || work.verb == Verb::kUnstage) {
        CHECK(Unmount(work.path));
      } else if (!IsMountPoint(work.path)) {
        CHECK(mount((folder / "disk").c_str(), work.path.c_str(), nullptr, MS_BIND, nullptr) == 0);
      }
    };
    Register();
  }
  ~MountingRig() {
    CHECK(Contents(folder / "disk/file") == "precious");
    umount2(folder.path().c_str(), MNT_DETACH);
  }
};

TEST_CASE_METHOD(MountingRig, "a running pod keeps its mount through a restart, with no driver", "[.mount]") {
  const VolumeRequest request = ClaimOf("a", ", 'fsType': 'ext4'", "", "securityContext: {fsGroup: 2000}");
  const std::string target = SetUp(request)->host_path.path;
  struct stat file{};
  CHECK((stat((target + "/file").c_str(), &file) == 0 && file.st_gid == 2000));
  const bool rebooted = GENERATE(false, true);
  if (rebooted) {
    REQUIRE(Unmount(target));
    driver.Reboot();
    driver.SetUp(true);
  }
  StartAgent();
  CHECK_FALSE(SetUp(request));
  folder.Write("root/pods/a/containers/app/0", "");
  StartAgent();
  CHECK(static_cast<bool>(SetUp(request)) == !rebooted);
  Register();
  loop.RunFor(1min);
  CHECK(driver.calls == Strings{"Stage", "Publish", "Stage", "Publish"});
  CHECK(IsMountPoint(target));
}

TEST_CASE_METHOD(MountingRig, "a mount whose record is lost is not unstaged, and its pod mends it", "[.mount]") {
  fake.Patch({"nodes", "", "node"}, Json("{'status': {'volumesInUse': ['kubernetes.io/fc/x']}}"));
  const std::string target = SetUp(ClaimOf("a"))->host_path.path;
  REQUIRE(WriteFile(ParentOf(target) + "/vol_data.json", "{", 0644));
  StartAgent();
  Register();
  loop.RunFor(5min);
  CHECK(driver.calls == Strings{"Stage", "Publish"});
  CHECK_THAT(TearDown("a").error().message, Contains("unmount it by hand"));
  CHECK(SetUp(ClaimOf("a")));
  CHECK(TearDown("a"));
  CHECK(Until([&] { return Files().empty(); }));
  CHECK(controller.InUse() == Strings{"kubernetes.io/fc/x"});
}

TEST_CASE_METHOD(MountingRig, "a staging whose record is lost is undone, or else stays in use", "[.mount]") {
  const bool pod_names_it = GENERATE(true, false);
  const std::string target = SetUp(ClaimOf("a"))->host_path.path;
  fake.Patch({"nodes", "", "node"}, Json(fmt::format("{{'status': {{'volumesInUse': ['{}']}}}}", kInUse)));
  std::filesystem::remove(layout.RecordFolder({TheVolume()}) + "/vol_data.json");
  if (!pod_names_it) {
    REQUIRE(Unmount(target));
    std::filesystem::remove_all(layout.Pods());
  }
  StartAgent();
  Register();
  CHECK(TearDown("a"));
  loop.RunFor(5min);
  CHECK(IsMountPoint(layout.StagingPath({TheVolume()})) == !pod_names_it);
  CHECK(controller.InUse() == (pod_names_it ? Strings() : Strings{std::string(kInUse)}));
}

TEST_CASE_METHOD(SimRig, "an unstage that fails is told on the Node") {
  Register();
  REQUIRE(SetUp(ClaimOf("a")));
  FailEach(Verb::kUnstage, Failing(StatusCode::kInternal, "device is busy"));
  CHECK(TearDown("a"));
  loop.RunFor(1min);
  CHECK_THAT(events["FailedUnmount"], Contains("device is busy"));
}

TEST_CASE_METHOD(MountingRig, "a driver that says it has unmounted is not taken at its word", "[.mount]") {
  const std::string target = SetUp(ClaimOf("a"))->host_path.path;
  also = {};
  CHECK_THAT(TearDown("a").error().message, Contains("is still mounted"));
  CHECK(PathExists(ParentOf(target) + "/vol_data.json"));
  CHECK(driver.staged.size() == 1);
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
