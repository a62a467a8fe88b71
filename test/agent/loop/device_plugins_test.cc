#include "agent/plugins/devices/device_plugin.pb.h"
#include "test/agent/loop/device_rig.h"

namespace podloop {
namespace {

using PluginCalls = FakeDevicePlugin::Calls;

TEST_CASE_METHOD(DeviceRig, "a container gets what its plugin prefers, prepared before each start") {
  FakeDevicePlugin& plugin = BootWithPlugin({.wants_pre_start = true, .has_preferences = true});
  plugin.favourites = {"unheard-of", "c", "c", "a", "b"};
  const PodPtr pod = GpuPod("web", 2);
  Run(pod);
  CHECK(runtime.FindAlive(pod->uid, "app")->config.devices ==
        std::vector<cri::Device>{{"/dev/fake-a", "/dev/a", "rw"}, {"/dev/fake-c", "/dev/c", "rw"}});
  Crash(pod);
  Until([&] { return starts.size() == 2; });
  CHECK(DevicesOf(pod) == "a,c");
  CHECK(plugin.calls ==
        PluginCalls{"GetPreferredAllocation a,b,c", "Allocate a,c", "PreStartContainer a,c", "PreStartContainer a,c"});
}

TEST_CASE_METHOD(DeviceRig, "containers reuse an init container's devices, and never a sidecar's") {
  BootWithPlugin();
  runtime.behaviour = [](const FakeContainer& container) {
    return container.config.name == "init" ? FakeBehaviour{.exit_after = 1s} : FakeBehaviour();
  };
  const PodPtr pod = SpecPod("web", fmt::format("initContainers: [{}, {}], containers: [{}]", Wanting("init", 2),
                                                Wanting("side", 1, "restartPolicy: Always"), Wanting("app", 2)));
  Run(pod);
  CHECK(DevicesOf(pod, "side") == "a");
  CHECK(DevicesOf(pod) == "b,c");
}

TEST_CASE_METHOD(DeviceRig, "CDI names reach the runtime, unless it would ignore them") {
  deviceplugin::Grant more;
  more.add_cdi_devices()->set_name("vendor.test/gpu=a");
  BootWithPlugin().more_grant = more.SerializeAsString();
  const PodPtr pod = GpuPod("web", 1);
  Run(pod);
  const cri::ContainerEdits edits{.cdi_devices = runtime.FindAlive(pod->uid, "app")->config.cdi_devices};
  CHECK(edits.cdi_devices == std::vector<std::string>{"vendor.test/gpu=a"});
  CHECK(cri::CheckEdits(edits, {.runtime_name = "containerd", .runtime_version = "v2.1.6"}));
  CHECK_FALSE(cri::CheckEdits(edits, {.runtime_name = "containerd", .runtime_version = "1.6.20~ds1"}));
}

TEST_CASE_METHOD(DeviceRig, "a file pod starts when its plugin first comes") {
  Boot();
  const PodPtr pod = GpuPod("web", 1);
  Want({pod});
  UntilPhase(pod, Phase::kFailed);
  CHECK(StatusOf(pod)->reason == "OutOfvendor.test/gpu");
  NewPlugin();
  Register();
  UntilReady(pod, 1s);
  CHECK(DevicesOf(pod) == "a");
}

TEST_CASE_METHOD(DeviceRig, "after a reboot a pod waits for its plugin, and its devices are allocated again") {
  BootWithPlugin({.has_preferences = true}).favourites = {"c"};
  const PodPtr pod = GENERATE(GpuPod("web", 1), FromCluster(GpuPod("web", 1)));
  pod->IsStatic() ? Want({pod}) : Schedule({pod});
  UntilReady(pod);
  loop.RunFor(1s);
  Reboot();
  Boot();
  CHECK(ObstacleOf(pod).reason == Reason::kDevicePluginUnavailable);
  loop.RunFor(10min);
  CHECK(ObstacleOf(pod).message == "device plugin vendor.test/gpu has not registered since podloop started");
  CHECK_FALSE(IsTerminal(StatusOf(pod)->phase));
  CHECK(DevicesOf(pod) == "none runs");

  FakeDevicePlugin& plugin = NewPlugin();
  const bool broken = GENERATE(false, true);
  plugin.SetHealth("c", !broken);
  Register();
  UntilReady(pod, 1s);
  CHECK(plugin.calls == PluginCalls{broken ? "Allocate a" : "Allocate c"});
}

TEST_CASE_METHOD(DeviceRig, "a container restarts without its plugin, unless that has to prepare its devices") {
  const bool pre_start = GENERATE(false, true);
  BootWithPlugin({.wants_pre_start = pre_start});
  const PodPtr pod = GpuPod("web", 1);
  Run(pod);
  Boot();
  CHECK(App(pod).resource_health == std::vector<ResourceStatus>{{kGpu, {{"a", "Unknown"}}}});
  Crash(pod);
  loop.RunFor(30s);
  CHECK(DevicesOf(pod) == (pre_start ? "none runs" : "a"));
  Register();
  loop.RunFor(1s);
  CHECK(DevicesOf(pod) == "a");
  CHECK(std::ranges::count(instances[0]->calls, "Allocate a") == 1);
}

TEST_CASE_METHOD(DeviceRig, "an unhealthy device stays with its pod and goes to no other") {
  FakeDevicePlugin& plugin = BootWithPlugin();
  const PodPtr first = GpuPod("first", 1);
  const PodPtr second = GpuPod("second", 1);
  const PodPtr third = GpuPod("third", 1);
  Run(first);
  plugin.SetHealth("a", false);
  plugin.SetHealth("b", false);
  loop.RunFor(1s);
  CHECK(App(first).resource_health == std::vector<ResourceStatus>{{kGpu, {{"a", "Unhealthy"}}}});
  CHECK(facts.devices.at(kGpu) == DeviceOffer{.connected = true, .capacity = 3, .healthy = 1, .usable = 2});
  Want({first, second});
  UntilReady(second);
  Want({first, second, third});
  UntilPhase(third, Phase::kFailed);
  plugin.SetHealth("b", true);
  UntilReady(third);
  CHECK(DevicesOf(first) + DevicesOf(second) + DevicesOf(third) == "acb");
  CHECK(stops.empty());
}

TEST_CASE_METHOD(DeviceRig, "a device changes hands only when its pod has stopped") {
  BootWithPlugin();
  runtime.behaviour = [](const FakeContainer&) { return FakeBehaviour{.stop_delay = 20s}; };
  const PodPtr leaving = GpuPod("leaving", 3);
  const PodPtr coming = GpuPod("coming", 1);
  Run(leaving);
  wanted = {coming};
  SECTION("while the agent runs") { Publish(true); }
  SECTION("when it was removed while the agent was down") {
    Boot();
    Register();
  }
  Until([&] { return DevicesOf(coming) == "a"; });
  CHECK(DevicesOf(leaving) == "none runs");
}

TEST_CASE_METHOD(DeviceRig, "the devices of a pod whose source is silent stay taken") {
  BootWithPlugin();
  const PodPtr silent = FromCluster(GpuPod("silent", 3));
  Schedule({silent});
  UntilReady(silent);
  const std::string damaged = GENERATE("nothing", DeviceLedger::kFile, DeviceLedger::kCopy);
  KillAgent();
  disk->files[damaged] = "{\"Data\":";
  const PodPtr pod = GpuPod("web", 1);
  wanted = {pod};
  Boot(/*cluster_answers=*/false);
  Register();
  loop.RunFor(10min);
  CHECK_THAT(ObstacleOf(pod).message, Contains("of the 3 that its device plugin lists, 0 are healthy and free"));
  CHECK(disk->files.at(DeviceLedger::kFile) == disk->files.at(DeviceLedger::kCopy));
  Schedule({});
  UntilReady(pod);
}

TEST_CASE_METHOD(DeviceRig, "after a reboot a pod keeps its devices from one that was let in before it") {
  BootWithPlugin();
  const PodPtr holder = FromCluster(GpuPod("holder", 3, "priority: 2000001000"));
  Schedule({holder});
  UntilReady(holder);
  const PodPtr refused = GpuPod("refused", 1);
  Want({refused});
  UntilPhase(refused, Phase::kFailed);
  Reboot();
  Boot(/*cluster_answers=*/false);
  Register();
  Schedule({holder});
  loop.RunFor(5min);
  CHECK(DevicesOf(holder) == "a,b,c");
  CHECK(DevicesOf(refused) == "none runs");
}

TEST_CASE_METHOD(DeviceRig, "a device stays with a removed pod until its plugin has answered") {
  FakeDevicePlugin& plugin = BootWithPlugin({.wants_pre_start = true});
  plugin.fault = FaultIn(GENERATE("Allocate", "PreStartContainer"), {.delay = 25s});
  Want({GpuPod("leaving", 3)});
  loop.RunFor(2s);
  plugin.fault = {};
  const PodPtr coming = GpuPod("coming", 1);
  Want({coming});
  loop.RunFor(20s);
  CHECK(DevicesOf(coming) == "none runs");
  UntilReady(coming);
}

TEST_CASE_METHOD(DeviceRig, "a kubelet's grants, which name no boot, are asked for again with a new sandbox") {
  const FakeDevicePlugin& plugin = BootWithPlugin();
  const PodPtr pod = GpuPod("web", 1);
  Run(pod);
  loop.RunFor(1s);
  Reboot();
  DeviceRecord record = *DecodeDeviceRecord(disk->files.at(DeviceLedger::kFile));
  record.boot_id.clear();
  disk->files[DeviceLedger::kFile] = EncodeDeviceRecord(record);
  Boot();
  Boot();
  Register();
  UntilReady(pod);
  CHECK(plugin.calls == PluginCalls{"Allocate a", "Allocate a"});
}

TEST_CASE_METHOD(DeviceRig, "a lost record discredits the Node's extended resources, once") {
  Boot();
  CHECK_FALSE(facts.rebuilt);
  disk->files[DeviceLedger::kFile] = "{";
  Boot();
  CHECK(std::exchange(facts.rebuilt, false));
  Boot();
  CHECK_FALSE(facts.rebuilt);
}

TEST_CASE_METHOD(DeviceRig, "a plugin's refusal fails a cluster's pod, and a file pod tries again") {
  FakeDevicePlugin& plugin = BootWithPlugin({.has_preferences = true});
  const std::string method = GENERATE("Allocate", "GetPreferredAllocation");
  plugin.fault = FaultIn(method, {.error = Error{"on\nfire"}});
  const PodPtr clustered = FromCluster(GpuPod("job", 2));
  const PodPtr file = GpuPod("web", 1);
  Schedule({clustered});
  Want({file});
  UntilPhase(clustered, Phase::kFailed);
  loop.RunFor(1s);
  const std::string words = "device plugin vendor.test/gpu: " + method + ": on\\nfire";
  CHECK(StatusOf(clustered)->reason == "UnexpectedAdmissionError");
  CHECK(StatusOf(clustered)->message == "Pod was rejected: " + words);
  CHECK_FALSE(devices->Holds(clustered->uid));
  CHECK(ObstacleOf(file).message == words);
  plugin.fault = {};
  UntilReady(file);
}

TEST_CASE_METHOD(DeviceRig, "an Allocate whose outcome is unknown is repeated for the same devices") {
  FakeDevicePlugin& plugin = BootWithPlugin({.has_preferences = true});
  plugin.favourites = {"b"};
  plugin.fault = FaultIn("Allocate", {.delay = 1min, .error = Error{"no answer", Code::kTimeout}});
  const PodPtr pod = FromCluster(GpuPod("job", 1));
  const PodPtr plain = SpecPod("plain");
  Schedule({pod});
  Run(plain);
  CHECK(agent->core.Find(pod->uid)->activity == "waiting for Allocate of device plugin vendor.test/gpu");
  plugin.fault = {};
  plugin.favourites = {"c"};
  SECTION("by this agent") {}
  SECTION("by the next") {
    Boot();
    Register();
  }
  UntilReady(pod, 2min);
  CHECK(DevicesOf(pod) == "b");
}

TEST_CASE_METHOD(DeviceRig, "nothing is allocated that is not on disk") {
  const FakeDevicePlugin& plugin = BootWithPlugin();
  disk->full = true;
  const PodPtr pod = GpuPod("web", 1);
  Want({pod});
  loop.RunFor(1min);
  CHECK(plugin.calls.empty());
  CHECK(ObstacleOf(pod).message == "the device checkpoint cannot be written: no space left on device");
  disk->full = false;
  UntilReady(pod);
  loop.RunFor(1min);
  const int writes = disk->writes;
  loop.RunFor(1h);
  CHECK(disk->writes == writes);
}

TEST_CASE_METHOD(DeviceRig, "a plugin is replaced side by side") {
  FakeDevicePlugin& old = BootWithPlugin();
  FakeDevicePlugin& replacement = NewPlugin();
  const PodPtr pod = GpuPod("web", 1);
  const FakeDevicePlugin* serving = &old;
  SECTION("the new one serves, even while the old one hangs in a call") {
    old.fault = FaultIn("Allocate", {.delay = 1h});
    Want({pod});
    loop.RunFor(5s);
    Register();
    serving = &replacement;
  }
  SECTION("the end of the old one changes nothing") {
    Register();
    old.Die();
    serving = &replacement;
  }
  SECTION("one that lists nothing displaces nobody") {
    replacement.fault = FaultIn("ListAndWatch", {.delay = 1h});
    Register();
  }
  SECTION("the old one takes over if the new one's socket goes") {
    Register();
    devices->plugins().Deregister(Announcement(), nullptr);
  }
  loop.RunFor(1s);
  CHECK(facts.devices.at(kGpu).healthy == 3);
  Run(pod);
  CHECK(serving->calls == PluginCalls{"Allocate a"});
}

TEST_CASE_METHOD(DeviceRig, "a plugin that has gone is given five minutes") {
  BootWithPlugin().Die();
  const PodPtr pod = FromCluster(GpuPod("job", 1));
  Schedule({pod});
  loop.RunFor(4min);
  CHECK(facts.devices.at(kGpu) == DeviceOffer{.capacity = 3});
  CHECK(StatusOf(pod)->reason == "DevicePluginUnavailable");
  CHECK(StatusOf(pod)->message == "device plugin vendor.test/gpu has gone: ListAndWatch: the connection was lost");
  const PodEdit edit{.to = GpuPod("edit", 1)};
  CHECK(agent->core.JudgeEdits({}, {&edit, 1}).at(0));
  loop.RunFor(2min);
  CHECK(facts.devices.at(kGpu) == DeviceOffer());
  CHECK(StatusOf(pod)->reason == "UnexpectedAdmissionError");
}

TEST_CASE_METHOD(DeviceRig, "a resource that a claim backs is no matter for admission or a plugin") {
  const FakeDevicePlugin& plugin = BootWithPlugin();
  auto pod = std::make_shared<Pod>(*FromCluster(GpuPod("job", 8)));
  pod->claims = std::make_shared<PodClaims>(PodClaims{.mappings = {{"app", kGpu, "request"}}});
  Schedule({pod});
  UntilReady(pod);
  CHECK(plugin.calls.empty());
}

}  // namespace
}  // namespace podloop
