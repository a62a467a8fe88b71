#pragma once

#include "agent/plugins/devices/device_allocator.h"
#include "agent/resources/pinning/container_mover.h"
#include "test/agent/resources/pinning/machines.h"
#include "test/fakedevices/fake_device_plugin.h"
#include "test/simnode/sim_node.h"

namespace podloop::pinning {

inline PodPtr PinnedPod(std::string_view name, int cpus, std::string_view more = "") {
  return SpecPod(name, fmt::format("containers: [{}], {}", Sized("app", std::to_string(cpus), "64Mi"), more));
}

// A simulated node with two sockets of four CPUs, of which CPU 0 is reserved.
class PinningRig : public SimNode {
 public:
  PinningRig() {
    sources.insert(Source::kApi);
    facts.allocatable["cpu"] = Quantity::Of(7);
  }
  ~PinningRig() { Kill(); }

  void Kill() {
    mover.reset();
    KillAgent();
    allocator.reset();
    devices.reset();
    ledger.reset();
    checkpoints.reset();
  }
  void Boot() {
    Kill();
    checkpoints.emplace(loop, disk);
    ledger.emplace(loop, *checkpoints, root, pins_cpus, pins_memory);
    devices.emplace(
        loop, facts, DeviceLedger::Disks{disk, disk}, [this](const std::string& /*socket*/) { return plugin; },
        [this] { agent->core.RetryRefused(); });
    allocator.emplace(loop, StockOf(topology, options, pins_memory, pins_cpus), *ledger, &*devices);
    allocators = {&*allocator, &*devices};
    StartAgent();
    Publish();
    agent->core.sink().Replace(Source::kApi, {}, true);
    mover.emplace(loop, agent->runtime, agent->statuses, *allocator, options.reconcile_period);
  }
  void Settle(std::vector<PodPtr> pods) {
    wanted = std::move(pods);
    if (!agent) Boot();
    Publish();
    loop.RunFor(5s);
  }
  void Restart() {
    Boot();
    loop.RunFor(5s);
  }
  void Publish() { agent->core.sink().Replace(Source::kFile, wanted, true); }
  void Until(const std::function<bool()>& holds, Duration limit = 1min) { REQUIRE(loop.RunUntil(holds, limit)); }
  void Crash(const PodPtr& pod) { runtime.ExitContainer(runtime.FindAlive(pod->uid, "app")->id, 1); }

  const PodStatus* StatusOf(const PodPtr& pod) const {
    const StatusManager::Entry* entry = agent->statuses.Find(pod->uid);
    return entry != nullptr ? &entry->status : nullptr;
  }
  bool IsReady(const PodPtr& pod) const { return StatusOf(pod) != nullptr && StatusOf(pod)->IsReady(); }
  uint64_t StartsAndStops() const {
    return runtime.calls(Operation::kStartContainer) + runtime.calls(Operation::kStopContainer);
  }
  std::string CpusOf(const PodPtr& pod) const {
    const FakeContainer* alive = runtime.FindAlive(pod->uid, "app");
    return alive != nullptr ? alive->config.resources.cpus : "none runs";
  }
  std::string NodesOf(const PodPtr& pod) const {
    return runtime.FindAlive(pod->uid, "app")->config.resources.memory_nodes;
  }

  Topology topology = TopologyOf({.sockets = 2, .nodes = 2, .cores = 8});
  PinningSettings options;
  bool pins_cpus = true;
  bool pins_memory = false;
  std::vector<PodPtr> wanted;
  std::shared_ptr<MemoryDisk> root = std::make_shared<MemoryDisk>();
  std::shared_ptr<FakeDevicePlugin> plugin;
  std::optional<Checkpoints> checkpoints;
  std::optional<ShareLedger> ledger;
  std::optional<DeviceAllocator> devices;
  std::optional<PinningAllocator> allocator;
  std::optional<ContainerMover> mover;
  const PodPtr shared = SpecPod("shared");
  const PodPtr pinned = PinnedPod("pinned", 2);
};

}  // namespace podloop::pinning
