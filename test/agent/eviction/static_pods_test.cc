#include "test/agent/eviction/rig.h"

namespace podloop {
namespace {

TEST_CASE_METHOD(EvictionRig, "a pod that is stopped for maintenance is not evicted for what it has written") {
  settings.hard["nodefs.available"] = {.amount = 100 << 20};
  pods.Add(ClusterPod("db", "", "", Source::kFile));
  meter.disks["db"] = {.total = {.bytes = 900 << 20}};
  meter.levels.nodefs = FilesystemLevel{.bytes = {0, 1000 << 20}};
  const bool stopped = GENERATE(false, true);
  PodView& view = pods.views.at(PodUid("db"));
  view.stage = PodStage::kQueued;
  if (stopped) view.obstacle = {Reason::kStopped};
  Start();
  loop.RunFor(1min);
  CHECK(pods.stops.empty() == stopped);
}

TEST_CASE_METHOD(EvictionRig, "a static pod is evicted for the pressure that it causes, and for no other") {
  constexpr int64_t kMi = 1 << 20;
  settings.hard["nodefs.available"] = {.fraction = 0.1};
  for (const char* name : {"large", "runaway"}) pods.Add(ClusterPod(name, "", "", Source::kFile));
  int64_t& available = (meter.levels.nodefs = {.bytes = {1000 * kMi, 1000 * kMi}})->bytes.available;
  const auto write = [&](const char* pod, int64_t mebibytes) {
    meter.disks[pod].total.bytes += mebibytes * kMi;
    available -= mebibytes * kMi;
    loop.RunFor(10s);
  };
  Start();
  write("large", 600);
  loop.RunFor(1min);
  const int walks = meter.walks;
  loop.RunFor(1h);
  CHECK(meter.walks == walks);

  if (GENERATE(false, true)) {
    write("the host", 320);
    write("large", 5);
    loop.RunFor(1h);
    CHECK(node.pressure.disk);
    CHECK(pods.stops.empty());
    CHECK(meter.walks <= walks + 10);
  }
  while (pods.stops.empty() && available > 0) write("runaway", 10);
  REQUIRE(pods.stops.size() == 1);
  CHECK(pods.stops[0].pod == "runaway");
  CHECK(available > 0);
}

TEST_CASE_METHOD(EvictionRig, "a writable layer whose size the runtime tells late is judged by when it was written") {
  settings.hard["nodefs.available"] = {.fraction = 0.1};
  pods.Add(ClusterPod("writer", "", "", Source::kFile));
  int64_t& available = (meter.levels.nodefs = {.bytes = {600 << 20, 1000 << 20}})->bytes.available;
  Start();
  loop.RunFor(1min);
  const bool fills_it = GENERATE(true, false);
  const int64_t written = (fills_it ? 600 : 400) << 20;
  available -= written;
  loop.RunFor(19s);
  meter.disks["writer"].total.bytes = written;
  loop.RunFor(1min);
  available = 0;
  loop.RunFor(1min);
  CHECK(pods.stops.size() == (fills_it ? 1 : 0));
}

TEST_CASE_METHOD(EvictionRig, "a shortage that no pod can relieve does not hide another") {
  settings.hard = {{"memory.available", {.amount = 100}}, {"pid.available", {.amount = 100}}};
  pods.Add(ClusterPod("forks", "", "", Source::kFile));
  meter.levels.memory = {0, 1 << 30};
  meter.levels.pids = {900, 1000};
  Start();
  loop.RunFor(1min);
  CHECK(pods.stops.empty());
  meter.pods["forks"].processes = 850;
  meter.levels.pids = {50, 1000};
  REQUIRE(loop.RunUntil([&] { return !pods.stops.empty(); }, 10s));
  CHECK_THAT(pods.stops[0].message, StartsWith("The node was low on resource: pids."));
}

TEST_CASE_METHOD(EvictionRig, "a pod's disk is walked once for all the signals that are about disks") {
  for (const char* signal : {"nodefs.available", "nodefs.inodesFree", "imagefs.available", "imagefs.inodesFree"})
    settings.hard[signal] = {.fraction = 0.1};
  for (const char* name : {"a", "b"}) pods.Add(ClusterPod(name, "", "", Source::kFile));
  meter.levels.nodefs = meter.levels.imagefs = FilesystemLevel{.bytes = {90, 100}, .inodes = {90, 100}};
  Start();
  REQUIRE(loop.RunUntil([&] { return meter.walks > 0; }));
  loop.RunFor(1s);
  CHECK(meter.walks == 2);
}

TEST_CASE_METHOD(EvictionRig, "a pod whose layers the runtime does not tell is asked about seldom, until it does") {
  settings.hard["nodefs.available"] = {.fraction = 0.1};
  pods.Add(ClusterPod("stuck", "", "", Source::kFile));
  meter.disks["stuck"].lacks_layers = true;
  int64_t& available = (meter.levels.nodefs = {.bytes = {400 << 20, 1000 << 20}})->bytes.available;
  Start();
  loop.RunFor(1h);
  CHECK(meter.walks <= 32);

  meter.disks["stuck"].lacks_layers = false;
  loop.RunFor(3min);
  const int walks = meter.walks;
  loop.RunFor(1h);
  CHECK(meter.walks == walks);
  meter.disks["stuck"].total.bytes = std::exchange(available, 0);
  CHECK(loop.RunUntil([&] { return !pods.stops.empty(); }, 1min));
}

}  // namespace
}  // namespace podloop
