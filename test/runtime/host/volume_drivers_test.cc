#include "test/runtime/host/host_fixture.h"

namespace podloop {
namespace {

// Serves every claim that has a PersistentVolume.
struct PlacingDriver final : VolumeDriver {
  explicit PlacingDriver(Loop& loop) : never(loop) {}
  bool Serves(const VolumeRequest& request) const override { return request.claim.persistent != nullptr; }
  Task<Result<BoundVolume>> SetUp(VolumeRequest request) override {
    if (!outcome) co_return outcome.error();
    request.claim.host_path = {place};
    co_return request.claim;
  }
  Task<Status> TearDown(PodUid /*uid*/) override {
    if (hangs) co_await never.Wait();
    co_return outcome;
  }

  std::string place;
  Status outcome;
  bool hangs = false;
  Condition never;
};

struct DrivenFixture : HostFixture {
  DrivenFixture() {
    driver.place = ParentOf(folder.Write("mounted/file", ""));
    host->AddVolumeDriver(driver);
  }
  void Bind(bool block) {
    references.bound =
        BoundVolume{.persistent = std::make_shared<const PersistentVolume>(PersistentVolume{"pv", CsiVolume(), block})};
  }
  static PodPtr PodUsing(bool as_device) {
    return PodWith(
        as_device ? "volumeMounts: [{name: own, mountPath: /own}], volumeDevices: [{name: v, devicePath: /v}]"
                  : "volumeMounts: [{name: own, mountPath: /own}, {name: v, mountPath: /v}]",
        "volumes: [{name: own, emptyDir: {}}, {name: v, persistentVolumeClaim: {claimName: c, readOnly: true}}]");
  }

  PlacingDriver driver{loop};
};

TEST_CASE_METHOD(DrivenFixture, "a container gets a driver's volume in the way that its mode allows") {
  const bool block = GENERATE(false, true);
  const bool as_device = GENERATE(false, true);
  Bind(block);
  const PodPtr pod = PodUsing(as_device);
  const Status prepared = Prepare(pod);
  if (block != as_device) {
    CHECK_THAT(prepared.error().message, Contains("its volumeMode is"));
  } else if (block) {
    CHECK(Configure(pod)->devices == std::vector<cri::Device>{{"/v", driver.place, "r"}});
  } else {
    const cri::Mount mount = Configure(pod)->mounts.at(1);
    CHECK((mount.host_path == driver.place && mount.read_only));
  }
}

TEST_CASE_METHOD(DrivenFixture, "a driver that fails keeps its pod from finishing, but not its other volumes") {
  Bind(/*block=*/false);
  const PodPtr pod = PodUsing(/*as_device=*/false);
  driver.outcome = Error{"the driver is away"};
  CHECK(Prepare(pod).error().reason == Reason::kFailedMount);
  CHECK(PathExists(PathOf(pod)));
  driver.hangs = GENERATE(false, true);
  CHECK(loop.Await(host->Release(pod->uid)).error().reason == Reason::kFailedUnmount);
  CHECK_FALSE(PathExists(PathOf(pod)));
  driver.outcome = {};
  driver.hangs = false;
  CHECK(loop.Await(host->Release(pod->uid)));
}

TEST_CASE_METHOD(DrivenFixture, "a pod whose folder does not answer is not taken to have let go of its volume") {
  Bind(/*block=*/false);
  const PodPtr pod = PodUsing(/*as_device=*/false);
  REQUIRE(Prepare(pod));
  if (GENERATE(false, true)) {
    RestartAgent();
    host->AddVolumeDriver(driver);
    REQUIRE(loop.Await(host->ListPods()));
  }
  loop.blocking_latency = 24h;
  for (int tries = 0; tries < 2; ++tries)
    CHECK(loop.Await(host->Release(pod->uid)).error().reason == Reason::kFailedUnmount);
}

TEST_CASE_METHOD(DrivenFixture, "a pod that comes back while a driver delays its removal keeps its volumes") {
  const PodPtr pod = PodWithVolume("emptyDir: {}");
  REQUIRE(Prepare(pod));
  driver.hangs = true;
  TaskGroup removal;
  removal.Spawn([](PodHost& from, PodUid uid) -> Task<> { std::ignore = co_await from.Remove(uid); }(*host, pod->uid));
  loop.RunFor(1s);
  REQUIRE(Prepare(pod));
  loop.RunFor(1min);
  CHECK((removal.empty() && PathExists(PathOf(pod))));
}

}  // namespace
}  // namespace podloop
