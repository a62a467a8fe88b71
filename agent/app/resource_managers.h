#pragma once

#include "agent/resources/pinning/container_mover.h"

namespace podloop {

// The CPU, memory and topology managers on this machine. Declare it after the device plugins and before the core.
class ResourceManagers {
 public:
  ResourceManagers(Loop& loop, const Settings& settings, Checkpoints& checkpoints)
      : loop_(loop),
        settings_(settings),
        ledger_(loop, checkpoints, CheckpointFolder(settings.paths.root_dir), settings.node.static_cpu_policy,
                settings.node.static_memory_policy) {}

  // With no policy on, and nothing left of an earlier one, it does nothing.
  Status Open(const NodeFacts& node, NumaDevices* devices, Runtime& runtime, StatusManager& statuses) {
    const bool aligns = settings_.pinning.topology_policy != TopologyPolicy::kNone;
    if (!aligns && ledger_.record() == pinning::ShareRecord()) return {};
    auto topology = pinning::ReadTopology("/sys", node.capacity);
    if (!topology) return topology.error();
    auto stock = pinning::TakeStock(std::move(*topology), settings_, node);
    if (!stock) return stock.error();
    pinning::PinningAllocator& allocator = allocator_.emplace(loop_, std::move(*stock), ledger_, devices);
    if (allocator.HasTargets()) mover_.emplace(loop_, runtime, statuses, allocator, settings_.pinning.reconcile_period);
    return {};
  }

  // Before the device plugins' allocator.
  void AddTo(std::vector<Allocator*>& allocators) {
    if (allocator_) allocators.push_back(&*allocator_);
  }

  void WriteMetrics(MetricsWriter& out) const {
    if (allocator_) allocator_->WriteMetrics(out);
  }

 private:
  Loop& loop_;
  const Settings& settings_;
  pinning::ShareLedger ledger_;
  std::optional<pinning::PinningAllocator> allocator_;
  std::optional<pinning::ContainerMover> mover_;
};

}  // namespace podloop
