#include "agent/stats/node_stats.h"

#include "test/fakecri/fake_runtime.h"
#include "test/fakenode/fakes.h"
#include "test/fakenode/whole_page.h"
#include "test/support/catch.h"
#include "test/support/sim_loop.h"

namespace podloop {
namespace {

// One pod, whose container "app" runs and has no cgroup yet.
struct StatsRig {
  StatsRig() {
    runtime.AddImage("i");
    runtime.behaviour = [](const FakeContainer&) { return FakeBehaviour{.memory_bytes = 11}; };
    const cri::SandboxConfig config{.metadata = {"web", "default", pod->uid}};
    const SandboxId sandbox = *loop.Await(runtime.RunSandbox(config));
    const cri::ContainerConfig app{
        .name = "app", .image_ref = "i", .labels = {{std::string(cri::kPodUidLabel), "web"}}};
    id = *loop.Await(runtime.CreateContainer(sandbox, app, config));
    REQUIRE(loop.Await(runtime.StartContainer(id)));
    observed.instances = {{.id = id, .name = "app", .state = InstanceState::kRunning}};
    pods.views[pod->uid] = {.pod = pod, .status = &status, .observed = &observed};
  }
  json::value FullSummary() { return *ParseJson(WholePage(*loop.Await(stats.Summary(false)))); }

  SimLoop loop;
  FakeRuntime runtime{loop};
  FakeMeter meter;
  FakePods pods{loop};
  PodPtr pod = ClusterPod("web", "", "volumes: [{name: v, emptyDir: {}}]");
  ContainerId id;
  PodStatus status;
  ObservedPod observed;
  NodeFacts node{.name = "node", .capacity = {{"memory", Quantity::Of(1000)}}};
  NodeStats stats{loop, runtime, meter, pods, node};
};

TEST_CASE_METHOD(StatsRig, "statistics cover the running containers, in both of the kubelet's formats") {
  meter.node = {.cpu_nanoseconds = 1'000'000'000, .working_set_bytes = 300};
  meter.pods["web"] = {.working_set_bytes = 7};
  meter.disks["web"] = {.volumes = {{"v", {4096, 1}}}, .total = {8192, 2}, .layer_of_instance = {{id, {512, 1}}}};
  const std::string text = loop.Await(stats.ResourceMetrics());
  CHECK_THAT(text, Contains("\nnode_cpu_usage_seconds_total 1 ") && Contains("\nresource_scrape_error 0\n") &&
                       Contains(R"(pod_memory_working_set_bytes{namespace="default",pod="web"} 7 )") &&
                       Contains(R"(container_start_time_seconds{container="app",namespace="default",pod="web"})"));
  CHECK_THAT(WholePage(*loop.Await(stats.Summary(true))), !Contains("ephemeral-storage"));
  CHECK(meter.walks == 0);
  loop.RunFor(10s);
  meter.node.cpu_nanoseconds += 5'000'000'000;
  const json::value parsed = FullSummary();
  const JsonView summary(parsed);
  CHECK(summary["node"]["cpu"]["usageNanoCores"].Int() == Approx(5e8).epsilon(0.01));
  CHECK(summary["node"]["memory"]["availableBytes"].Int() == 700);
  CHECK(summary["node"]["runtime"]["imageFs"]["usedBytes"].Int() ==
        static_cast<int64_t>(loop.Await(runtime.ImageFilesystem())->used_bytes));
  const JsonView first(summary["pods"].Items().at(0));
  CHECK(first["podRef"]["uid"].Text() == "web");
  CHECK(first["ephemeral-storage"]["usedBytes"].Int() == 8192);
  const JsonView app(first["containers"].Items().at(0));
  CHECK(app["name"].Text() == "app");
  CHECK(app["rootfs"]["usedBytes"].Int() == 512);

  observed.instances[0].state = InstanceState::kExited;
  CHECK(loop.Await(stats.Gather(false))->pods.empty());
}

TEST_CASE_METHOD(StatsRig, "two callers at once each get a rate over a whole window") {
  REQUIRE(loop.Await(stats.Gather(true)));
  Outcome<Result<NodeUsage>> rival;
  Condition ended(loop);
  TaskGroup callers;
  callers.Spawn(StoreOutcome(stats.Gather(true), rival, ended));
  meter.node.cpu_nanoseconds += 500'000'000;
  CHECK(loop.Await(stats.Gather(true))->usage.cpu_nanocores.value() == Approx(1e9).epsilon(0.05));
}

TEST_CASE_METHOD(StatsRig, "the runtime is asked only about a container whose cgroup may not tell the truth") {
  bool asks = true;
  const CgroupUsage busy{.cpu_nanoseconds = 1, .working_set_bytes = 5};
  SECTION("it has a cgroup") {
    meter.pods["web/app"] = busy;
    asks = false;
  }
  SECTION("it has none") {}
  SECTION("nothing has run in it") { meter.pods["web/app"] = {}; }
  SECTION("its pod has a runtime class") {
    meter.pods["web/app"] = busy;
    auto sandboxed = std::make_shared<Pod>(*pod);
    sandboxed->spec.runtime_class = "vm";
    pods.views.at(pod->uid).pod = sandboxed;
  }
  const PodUsage usage = loop.Await(stats.Gather(false))->pods.at(0);
  CHECK(usage.containers.at(0).usage.working_set_bytes == (asks ? 11U : 5U));
  CHECK(usage.usage.working_set_bytes == usage.containers.at(0).usage.working_set_bytes);
  CHECK((runtime.calls(Operation::kListStats) > 0) == asks);
}

TEST_CASE_METHOD(StatsRig, "without the runtime, statistics have what the cgroups say and fail if that is nothing") {
  runtime.SetUp(false);
  CHECK_FALSE(loop.Await(stats.Summary(true)));
  CHECK_THAT(loop.Await(stats.ResourceMetrics()), Contains("\nresource_scrape_error 1\n"));

  meter.pods["web/app"] = {.cpu_nanoseconds = 1, .working_set_bytes = 5};
  meter.disks["web"] = {.lacks_layers = true};
  CHECK_THAT(json::serialize(FullSummary()),
             Contains(R"("workingSetBytes":5)") && !Contains("rootfs") && !Contains("ephemeral-storage"));
}

}  // namespace
}  // namespace podloop
