#include "agent/eviction/eviction.h"

#include <fcntl.h>
#include <unistd.h>

#include "agent/stats/node_stats.h"
#include "base/files.h"
#include "test/fakecri/fake_runtime.h"
#include "test/fakenode/fakes.h"
#include "test/fakenode/whole_page.h"
#include "test/support/catch.h"
#include "test/support/sim_loop.h"
#include "test/support/temp_folder.h"

namespace podloop {
namespace {

struct Pressed {
  void Start() {
    eviction.emplace(loop, settings, node, meter, pods, recorder,
                     Eviction::Hooks{[this] { return Reclaim(); }, [this] { ++changes; }});
  }
  Task<> Reclaim() {
    meter.levels.nodefs->bytes.available += std::exchange(unused_image_bytes, 0);
    co_return;
  }

  SimLoop loop;
  EvictionSettings settings;
  NodeFacts node;
  FakeMeter meter;
  FakePods pods{loop};
  Recorder recorder;
  std::vector<std::string> events;
  Subscription listening =
      recorder.Subscribe([this](const Pod*, const Event& event) { events.push_back(event.reason); });
  int changes = 0;
  int64_t unused_image_bytes = 0;
  std::optional<Eviction> eviction;
};

TEST_CASE("pods over their request go first, then by priority, then by excess") {
  const std::string request = "resources: {requests: {memory: 100}}";
  std::vector<Consumer> consumers = {{ClusterPod("within", request, "priority: -5"), 100},
                                     {ClusterPod("important", "", "priority: 9"), 900},
                                     {ClusterPod("small", request), 150},
                                     {ClusterPod("large"), 60},
                                     {ClusterPod("unmeasured"), std::nullopt}};
  const auto order = [&](Scarce scarce) {
    RankForEviction(scarce, consumers);
    std::string names;
    for (const Consumer& consumer : consumers) names += consumer.pod->name + " ";
    return names;
  };
  CHECK(order(Scarce::kMemory) == "unmeasured large small important within ");
  CHECK(order(Scarce::kPids) == "within unmeasured small large important ");
}

TEST_CASE_METHOD(Pressed, "a hard threshold evicts one pod at a time until the minimum reclaim is free") {
  settings.hard["memory.available"] = {.amount = 100};
  settings.minimum_reclaim["memory.available"] = {.fraction = 0.1};
  for (const char* name : {"a", "b", "c"}) pods.Add(ClusterPod(name));
  pods.Add(ClusterPod("static", "", "", Source::kFile));
  meter.pods = {
      {"a", {.working_set_bytes = 5}}, {"b", {.working_set_bytes = 9}}, {"static", {.working_set_bytes = 99}}};
  meter.levels.memory = {100, 1000};
  Start();
  loop.RunFor(1min);
  CHECK(pods.stops.empty());
  CHECK(meter.walks == 0);

  meter.levels.memory = {99, 1000};
  REQUIRE(loop.RunUntil([&] { return !pods.stops.empty(); }));
  CHECK(node.pressure == NodePressure{.memory = true});
  CHECK(pods.stops[0].pod == "b");
  CHECK(pods.stops[0].grace == 1s);
  CHECK(pods.stops[0].message.starts_with(
      "The node was low on resource: memory. Threshold quantity: 100, available: 99. "));
  meter.levels.memory = {199, 1000};
  REQUIRE(loop.RunUntil([&] { return pods.stops.size() == 2; }));
  CHECK(pods.stops[1].pod == "a");
  meter.levels.memory = {200, 1000};
  loop.RunFor(4min);
  CHECK(pods.stops.size() == 2);
  CHECK(node.pressure.memory);
  loop.RunFor(70s);
  CHECK_FALSE(node.pressure.memory);
  CHECK(changes == 2);
  CHECK(events == std::vector<std::string>{"EvictionThresholdMet", "Evicted", "Evicted"});
  MetricsWriter metrics;
  eviction->WriteMetrics(metrics);
  CHECK_THAT(metrics.Take(), Contains(R"(kubelet_evictions{eviction_signal="memory.available"} 2)"));
}

TEST_CASE_METHOD(Pressed, "a bystander is not evicted in the place of a pod that is stopping or not yet observed") {
  settings.hard["memory.available"] = {.amount = 100};
  for (const char* name : {"bystander", "hog"}) pods.Add(ClusterPod(name));
  meter.pods = {{"bystander", {.working_set_bytes = 1}}, {"hog", {.working_set_bytes = 900}}};
  meter.levels.memory = {0, 1000};
  PodStage& stage = pods.views.at(PodUid("hog")).stage;
  stage = GENERATE(PodStage::kStopping, PodStage::kObserving);
  Start();
  loop.RunFor(1500ms);
  if (stage == PodStage::kObserving) stage = PodStage::kSyncing;
  REQUIRE(loop.RunUntil([&] { return !pods.stops.empty(); }));
  CHECK(pods.stops[0].pod == "hog");
}

TEST_CASE_METHOD(Pressed, "an app's pods are evicted by rank, and no manifest's pod in their place") {
  settings.hard["memory.available"] = {.amount = 100 << 20};
  pods.Add(ClusterPod("hog", "", "priority: 5", Source::kApp));
  pods.Add(ClusterPod("lowly", "", "", Source::kApp));
  pods.Add(ClusterPod("critical", "", "priorityClassName: system-node-critical", Source::kApp));
  pods.Add(ClusterPod("static", "", "", Source::kFile));
  meter.pods = {{"hog", {.working_set_bytes = 800 << 20}},
                {"lowly", {.working_set_bytes = 10 << 20}},
                {"critical", {.working_set_bytes = 50 << 20}},
                {"static", {.working_set_bytes = 100 << 20}}};
  meter.levels.memory = {0, 1000 << 20};
  Start();
  loop.RunFor(1min);
  REQUIRE(pods.stops.size() == 2);
  CHECK((pods.stops[0].pod == "lowly" && pods.stops[1].pod == "hog"));
}

TEST_CASE_METHOD(Pressed, "a pod that is stopped for maintenance is not evicted for what it has written") {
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

TEST_CASE_METHOD(Pressed, "a pod that is stuck does not keep the others from being evicted") {
  settings.hard["memory.available"] = {.amount = 100};
  for (const char* name : {"other", "stuck"}) pods.Add(ClusterPod(name));
  meter.pods["stuck"] = {.working_set_bytes = 900};
  meter.levels.memory = {0, 1000};
  const PodStage stuck_in = GENERATE(PodStage::kStopping, PodStage::kObserving);
  const auto other_has_gone = [&] {
    pods.views.at(PodUid("stuck")).stage = stuck_in;
    return !pods.stops.empty() && pods.stops.back().pod == "other";
  };
  Start();
  CHECK(loop.RunUntil(other_has_gone, 20s));
}

TEST_CASE_METHOD(Pressed, "only what a pod has on the disk that is short counts, though both disks are of one size") {
  settings.hard["imagefs.available"] = {.amount = 50};
  for (const char* name : {"layers", "volumes"}) pods.Add(ClusterPod(name));
  meter.disks = {{"layers", {.layers = {{"app", {30}}}, .total = {30}}}, {"volumes", {.total = {40}}}};
  meter.levels.nodefs = {.bytes = {60, 100}, .id = 1};
  meter.levels.imagefs = {.bytes = {10, 100}, .id = 2};
  Start();
  REQUIRE(loop.RunUntil([&] { return !pods.stops.empty(); }));
  CHECK(pods.stops[0].pod == "layers");
}

TEST_CASE_METHOD(Pressed, "writable layers count on the disk that holds them, when it is not that of the images") {
  struct Row {
    const char* why;
    FilesystemLevel nodefs, containerfs;
    const char* victim;
  };
  const FilesystemLevel short_root{.bytes = {10, 100}, .id = 1};
  const FilesystemLevel roomy_root{.bytes = {60, 100}, .id = 1};
  const Row row = GENERATE_COPY(values<Row>({
      {"a third disk has the images' thresholds", roomy_root, {.bytes = {10, 100}, .id = 3}, "layers"},
      {"and its layers take nothing from the root disk", short_root, {.bytes = {60, 100}, .id = 3}, "volumes"},
      {"on the root disk they do", short_root, short_root, "layers"},
  }));
  INFO(row.why);
  settings.hard["imagefs.available"] = settings.hard["nodefs.available"] = {.amount = 50};
  for (const char* name : {"layers", "volumes"}) pods.Add(ClusterPod(name));
  meter.disks = {{"layers", {.layers = {{"app", {30}}}, .total = {30}}}, {"volumes", {.total = {20}}}};
  meter.levels = {.nodefs = row.nodefs, .imagefs = {{.bytes = {60, 100}, .id = 2}}, .containerfs = row.containerfs};
  Start();
  REQUIRE(loop.RunUntil([&] { return !pods.stops.empty(); }));
  CHECK(pods.stops[0].pod == row.victim);
}

TEST_CASE_METHOD(Pressed, "a soft threshold must be met throughout its grace period") {
  settings.soft["pid.available"] = {.fraction = 0.5};
  settings.soft_grace["pid.available"] = 1min;
  settings.max_pod_grace = 20s;
  pods.Add(ClusterPod("a"));
  Start();
  for (const int available : {10, 90, 10}) {
    meter.levels.pids = {available, 100};
    loop.RunFor(50s);
  }
  CHECK(node.pressure.pids);
  CHECK(pods.stops.empty());
  loop.RunFor(20s);
  REQUIRE(pods.stops.size() == 1);
  CHECK(pods.stops[0].grace == 20s);
}

TEST_CASE_METHOD(Pressed, "images go before pods, and critical pods never") {
  settings.hard = {{"nodefs.available", {.amount = 50}}, {"nodefs.inodesFree", {.amount = 50}}};
  pods.Add(ClusterPod("a"));
  pods.Add(ClusterPod("critical", "", "priority: 2000000000"));
  meter.levels.nodefs = {.bytes = {10, 100}};
  unused_image_bytes = 40;
  Start();
  loop.RunFor(1min);
  CHECK(node.pressure.disk);
  CHECK(pods.stops.empty());
  meter.levels.nodefs->bytes.available = 0;
  loop.RunFor(10min);
  REQUIRE(pods.stops.size() == 1);
  CHECK(pods.stops[0].pod == "a");
}

TEST_CASE_METHOD(Pressed, "a pod over a storage limit is evicted, and one with a system class is reported once") {
  const std::string volume = "volumes: [{name: v, emptyDir: {sizeLimit: 1Ki}}]";
  const std::string limit = "resources: {limits: {ephemeral-storage: 1Ki}}";
  pods.Add(ClusterPod("dir", "", volume, GENERATE(Source::kApi, Source::kFile)));
  pods.Add(ClusterPod("fits", limit, volume));
  pods.Add(ClusterPod("system", "", volume + ", priorityClassName: system-node-critical", Source::kFile));
  pods.Add(ClusterPod("total", limit));
  pods.Add(ClusterPod("writer", limit,
                      "initContainers: [{name: i, image: i, resources: {limits: {ephemeral-storage: 1Gi}}}]"));
  meter.disks["dir"] = meter.disks["system"] = {.volumes = {{"v", {1025}}}};
  meter.disks["fits"] = {.volumes = {{"v", {1024}}}, .total = {1024}};
  meter.disks["total"] = {.total = {1025}};
  meter.disks["writer"] = {.layers = {{"app", {1000}}}, .logs = {{"app", {25}}}};
  Start();
  loop.RunFor(5min);
  REQUIRE(pods.stops.size() == 3);
  CHECK(pods.stops[0].message == R"(Usage of EmptyDir volume "v" exceeds the limit "1Ki". )");
  CHECK(pods.stops[1].message == "Pod ephemeral local storage usage exceeds the total limit of containers 1Ki. ");
  CHECK(pods.stops[2].message == R"(Container app exceeded its local ephemeral storage limit "1Ki". )");
  CHECK(std::ranges::count(events, "StorageLimitExceeded") == 1);
}

TEST_CASE_METHOD(Pressed, "a static pod is evicted for the pressure that it causes, and for no other") {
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

TEST_CASE_METHOD(Pressed, "a writable layer whose size the runtime tells late is judged by when it was written") {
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

TEST_CASE_METHOD(Pressed, "a shortage that no pod can relieve does not hide another") {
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
  const PodDisk disk = loop.Await(meter.Disk(ClusterPod("a", "", "volumes: [{name: v, emptyDir: {}}]")));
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

TEST_CASE("statistics cover the running containers, in both of the kubelet's formats") {
  SimLoop loop;
  FakeRuntime runtime(loop);
  FakeMeter meter;
  FakePods pods(loop);
  const PodPtr pod = ClusterPod("web", "", "volumes: [{name: v, emptyDir: {}}]");
  runtime.AddImage("i");
  const cri::SandboxConfig config{.metadata = {"web", "default", pod->uid}};
  const SandboxId sandbox = *loop.Await(runtime.RunSandbox(config));
  const cri::ContainerConfig app{.name = "app", .image_ref = "i", .labels = {{std::string(cri::kPodUidLabel), "web"}}};
  const ContainerId id = *loop.Await(runtime.CreateContainer(sandbox, app, config));
  REQUIRE(loop.Await(runtime.StartContainer(id)));
  const PodStatus status;
  ObservedPod observed{.instances = {{.id = id, .name = "app", .state = InstanceState::kRunning}}};
  pods.views[pod->uid] = {.pod = pod, .status = &status, .observed = &observed};
  meter.node = {.cpu_nanoseconds = 1'000'000'000, .working_set_bytes = 300};
  meter.pods["web"] = {.working_set_bytes = 7};
  meter.disks["web"] = {.volumes = {{"v", {4096, 1}}}, .total = {8192, 2}};
  const NodeFacts node{.name = "node", .capacity = {{"memory", Quantity::Of(1000)}}};
  NodeStats stats(loop, runtime, meter, pods, node);

  const std::string text = loop.Await(stats.ResourceMetrics());
  CHECK_THAT(text, Contains("\nnode_cpu_usage_seconds_total 1 ") && Contains("\nresource_scrape_error 0\n") &&
                       Contains(R"(pod_memory_working_set_bytes{namespace="default",pod="web"} 7 )") &&
                       Contains(R"(container_start_time_seconds{container="app",namespace="default",pod="web"})"));
  CHECK_THAT(WholePage(*loop.Await(stats.Summary(true))), !Contains("ephemeral-storage"));
  CHECK(meter.walks == 0);
  loop.RunFor(10s);
  meter.node.cpu_nanoseconds += 5'000'000'000;
  const json::value parsed = *ParseJson(WholePage(*loop.Await(stats.Summary(false))));
  const JsonView summary(parsed);
  CHECK(summary["node"]["cpu"]["usageNanoCores"].Int() == Approx(5e8).epsilon(0.01));
  CHECK(summary["node"]["memory"]["availableBytes"].Int() == 700);
  CHECK(summary["node"]["runtime"]["imageFs"]["usedBytes"].Int() ==
        static_cast<int64_t>(loop.Await(runtime.ImageFilesystem())->used_bytes));
  const JsonView first(summary["pods"].Items().at(0));
  CHECK(first["podRef"]["uid"].Text() == "web");
  CHECK(first["ephemeral-storage"]["usedBytes"].Int() == 8192);
  CHECK(JsonView(first["containers"].Items().at(0))["name"].Text() == "app");

  // Two callers at once each get a rate over a whole window.
  Outcome<Result<NodeUsage>> rival;
  Condition ended(loop);
  TaskGroup callers;
  callers.Spawn(StoreOutcome(stats.Gather(true), rival, ended));
  meter.node.cpu_nanoseconds += 500'000'000;
  CHECK(loop.Await(stats.Gather(true))->usage.cpu_nanocores.value() == Approx(1e9).epsilon(0.05));

  observed.instances[0].state = InstanceState::kExited;
  CHECK(loop.Await(stats.Gather(false))->pods.empty());
  runtime.SetUp(false);
  CHECK_FALSE(loop.Await(stats.Summary(true)));
  CHECK_THAT(loop.Await(stats.ResourceMetrics()), Contains("\nresource_scrape_error 1\n"));
}

}  // namespace
}  // namespace podloop
