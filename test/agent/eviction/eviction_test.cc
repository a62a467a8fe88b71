#include "agent/eviction/eviction.h"

#include "test/agent/eviction/rig.h"

namespace podloop {
namespace {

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

TEST_CASE_METHOD(EvictionRig, "a hard threshold evicts one pod at a time until the minimum reclaim is free") {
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

TEST_CASE_METHOD(EvictionRig, "a bystander is not evicted in the place of a pod that is stopping or not yet observed") {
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

TEST_CASE_METHOD(EvictionRig, "an app's pods are evicted by rank, and no manifest's pod in their place") {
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

TEST_CASE_METHOD(EvictionRig, "a pod that is stuck does not keep the others from being evicted") {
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

TEST_CASE_METHOD(EvictionRig,
                 "only what a pod has on the disk that is short counts, though both disks are of one size") {
  settings.hard["imagefs.available"] = {.amount = 50};
  for (const char* name : {"layers", "volumes"}) pods.Add(ClusterPod(name));
  meter.disks = {{"layers", {.layers = {{"app", {30}}}, .total = {30}}}, {"volumes", {.total = {40}}}};
  meter.levels.nodefs = {.bytes = {60, 100}, .id = 1};
  meter.levels.imagefs = {.bytes = {10, 100}, .id = 2};
  Start();
  REQUIRE(loop.RunUntil([&] { return !pods.stops.empty(); }));
  CHECK(pods.stops[0].pod == "layers");
}

TEST_CASE_METHOD(EvictionRig, "writable layers count on the disk that holds them, when it is not that of the images") {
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

TEST_CASE_METHOD(EvictionRig, "a soft threshold must be met throughout its grace period") {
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

TEST_CASE_METHOD(EvictionRig, "images go before pods, and critical pods never") {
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

}  // namespace
}  // namespace podloop
