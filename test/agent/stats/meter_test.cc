#include "agent/stats/meter.h"

#include <fcntl.h>
#include <unistd.h>

#include "agent/stats/runtime_stats.h"
#include "base/files.h"
#include "test/fakecri/fake_runtime.h"
#include "test/fakenode/fakes.h"
#include "test/support/catch.h"
#include "test/support/sim_loop.h"
#include "test/support/temp_folder.h"

namespace podloop {
namespace {

TEST_CASE("the meter reads cgroups and disks, even while the runtime hangs") {
  SimLoop loop;
  FakeRuntime runtime(loop);
  runtime.fault = [](const FakeCall&) { return FakeFault{.hang = true}; };
  const TempFolder folder;
  folder.Write("cgroup/memory/memory.usage_in_bytes", "700\n");
  folder.Write("cgroup/memory/memory.stat", "total_inactive_file 100\n");
  folder.Write("pods/a/volumes/kubernetes.io~empty-dir/v/file", std::string(100'000, 'x'));
  const Settings settings{.paths = {.root_dir = folder.path()}};
  const CgroupTree cgroups(settings.cgroups, folder / "cgroup");
  const NodeFacts node{.capacity = {{"memory", Quantity::Of(1300)}, {"hugepages-2Mi", Quantity::Of(300)}}};
  MachineMeter meter(loop, runtime, cgroups, node, settings);
  for (int round = 0; round < 2; ++round) {
    const NodeLevels levels = loop.Await(meter.Levels());
    CHECK(levels.memory.value().available == 400);
    CHECK(levels.nodefs.value().bytes.capacity > 0);
    CHECK(levels.pids.value().available < levels.pids->capacity);
    CHECK_FALSE(levels.imagefs);
  }
  folder.Write("pods/a/etc-hosts", std::string(200'000, 'x'));
  folder.Write("pods/a/containers/app/00000000", std::string(400'000, 'x'));
  const PodPtr pod = ClusterPod("a", "", "volumes: [{name: v, emptyDir: {}}]");
  const PodDisk disk = loop.Await(meter.Disks({pod})).at(pod->uid);
  CHECK(disk.lacks_layers);
  CHECK(disk.volumes.at("v").inodes == 2);
  CHECK(disk.total.bytes == Approx(700'000).epsilon(0.05));
}

TEST_CASE("a file that is deleted and still open counts once, towards the scratch space that it lies in") {
  const TempFolder folder;
  std::vector<UniqueFd> held;
  for (const char* name : {"scratch/file", "scratch/host/file"}) {
    folder.Write(name, std::string(100'000, 'x'));
    for (int times = 0; times < 2; ++times) held.push_back(std::move(*OpenFile(folder / name, O_RDONLY)));
    REQUIRE(unlink((folder / name).c_str()) == 0);
  }
  const PodPtr pod = ClusterPod(
      "a",
      fmt::format("volumeMounts: [{{name: v, mountPath: {0}}}, {{name: h, mountPath: {0}/host}}]", folder / "scratch"),
      "volumes: [{name: v, emptyDir: {}}, {name: h, hostPath: {path: /h}}]");
  PodDisk disk;
  AddDeletedFiles(disk, *pod, {getpid()});
  REQUIRE(disk.volumes.size() == 1);
  CHECK(disk.volumes.at("v").inodes == 1);
  CHECK(disk.volumes.at("v").bytes >= 100'000);
}

TEST_CASE("the runtime is asked once for many pods, and a stuck shim costs only its own pods' figures") {
  SimLoop loop;
  FakeRuntime runtime(loop);
  std::vector<PodUid> pods(30);
  for (size_t i = 0; i < pods.size(); ++i) pods[i] = PodUid(std::to_string(i));
  const auto answered = [&] { return loop.Await(ListStatsOf(loop, runtime, pods)); };
  SECTION("all is well") {
    CHECK(answered().size() == 30);
    CHECK(runtime.calls(Operation::kListStats) == 1);
  }
  SECTION("the machine is busy") {
    runtime.fault = [](const FakeCall&) { return FakeFault{.delay = 2500ms}; };
    CHECK(answered().size() == 30);
    CHECK(runtime.calls(Operation::kListStats) == 1);
  }
  SECTION("a shim is stuck") {
    runtime.fault = [](const FakeCall& call) {
      const bool needs_it = call.pod.empty() || call.pod.value == "7";
      return FakeFault{.hang = call.operation == Operation::kListStats && needs_it};
    };
    const StatsByPod found = answered();
    CHECK(found.size() == 29);
    CHECK_FALSE(found.contains(PodUid("7")));
  }
  SECTION("the whole runtime is") {
    runtime.fault = [](const FakeCall&) { return FakeFault{.hang = true}; };
    CHECK(answered().empty());
    CHECK(runtime.calls(Operation::kListStats) == 1);
  }
}

}  // namespace
}  // namespace podloop
