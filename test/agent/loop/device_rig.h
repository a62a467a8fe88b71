#pragma once

#include "agent/plugins/devices/device_allocator.h"
#include "test/agent/loop/rig.h"
#include "test/fakedevices/fake_device_plugin.h"

namespace podloop {

inline constexpr const char* kGpu = "vendor.test/gpu";

inline std::string Wanting(std::string_view name, int count, std::string_view more = "") {
  return fmt::format("{{name: {}, image: 'app:1', resources: {{limits: {{{}: {}}}}}, {}}}", name, kGpu, count, more);
}

inline PodPtr GpuPod(std::string_view name, int count, std::string_view spec = "") {
  return SpecPod(name, fmt::format("containers: [{}], {}", Wanting("app", count), spec));
}

inline PodPtr FromCluster(const PodPtr& pod) {
  auto copy = std::make_shared<Pod>(*pod);
  copy->source = Source::kApi;
  copy->annotations[std::string(cri::kSourceAnnotation)] = "api";
  copy->uid = PodUid("uid-" + pod->name);
  return copy;
}

// A simulated node whose agent has device plugins. Each of those offers the devices a, b and c.
class DeviceRig : public Rig {
 public:
  DeviceRig() { sources.insert(Source::kApi); }
  ~DeviceRig() {
    KillAgent();
    for (const auto& instance : instances) CHECK(instance->violations.empty());
  }

  // Starts the agent, in place of any that runs. Its plugins have to register again.
  void Boot(bool cluster_answers = true) {
    KillAgent();
    devices.emplace(
        loop, facts, DeviceLedger::Disks{disk, disk},
        [this](const std::string& socket) { return instances.at(std::stoul(socket)); },
        [this] { agent->core.RetryRefused(); });
    allocators = {&*devices};
    Start();
    if (cluster_answers) Schedule(scheduled);
    loop.RunFor(3s);
  }
  void Schedule(std::vector<PodPtr> pods) {
    scheduled = std::move(pods);
    agent->core.sink().Replace(Source::kApi, scheduled, true);
  }

  FakeDevicePlugin& NewPlugin(DevicePluginOptions options = {}) {
    const DeviceList list{{"a", {true}}, {"b", {true}}, {"c", {true, {1}}}};
    instances.push_back(std::make_shared<FakeDevicePlugin>(loop, list));
    instances.back()->options = options;
    return *instances.back();
  }
  Plugin Announcement() const {
    return {.id = instances.size(),
            .name = kGpu,
            .endpoint = std::to_string(instances.size() - 1),
            .versions = {"v1beta1"}};
  }
  // Registers the newest plugin.
  void Register() {
    REQUIRE(loop.Await(devices->plugins().Register(Announcement())));
    loop.RunFor(100ms);
  }
  FakeDevicePlugin& BootWithPlugin(DevicePluginOptions options = {}) {
    Boot();
    FakeDevicePlugin& plugin = NewPlugin(options);
    Register();
    return plugin;
  }

  // Those of the container that runs, or "none runs".
  std::string DevicesOf(const PodPtr& pod, std::string_view container = "app") const {
    const FakeContainer* alive = runtime.FindAlive(pod->uid, container);
    if (alive == nullptr) return "none runs";
    return StringMap(alive->config.env.begin(), alive->config.env.end())["DEVICES"];
  }
  Obstacle ObstacleOf(const PodPtr& pod) const { return agent->core.Find(pod->uid)->obstacle.value_or(Obstacle()); }

  std::vector<std::shared_ptr<FakeDevicePlugin>> instances;
  std::optional<DeviceAllocator> devices;
  std::vector<PodPtr> scheduled;
};

inline auto FaultIn(std::string_view method, FakeDevicePlugin::Fault fault) {
  return
      [=](std::string_view called, const DeviceIds&) { return called == method ? fault : FakeDevicePlugin::Fault(); };
}

}  // namespace podloop
