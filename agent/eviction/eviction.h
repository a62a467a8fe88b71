#pragma once

#include <functional>
#include <set>

#include "agent/eviction/culprit_finder.h"
#include "agent/eviction/storage_limits.h"

namespace podloop {

// Watches memory, disk and process ids, keeps NodeFacts::pressure current, and evicts one pod at a time while a
// threshold is met: a manifest's pod that has caused that, or else a cluster's or an app's in the kubelet's order.
class Eviction {
 public:
  struct Hooks {
    std::function<Task<>()> reclaim_disk;  // Removes unused images.
    std::function<void()> on_pressure_change;
    ConsumerMeter::HostPathMeter measure_host_paths{};
  };

  Eviction(Loop& loop, EvictionSettings settings, NodeFacts& node, Meter& meter, PodDirectory& pods, Recorder& recorder,
           Hooks hooks);
  void WriteMetrics(MetricsWriter& metrics) const { evictor_.WriteMetrics(metrics); }

 private:
  Task<> WatchPressure();
  Task<bool> RelievePressure();
  Task<std::vector<Breach>> Observe();
  Task<std::optional<Consumer>> RankOtherPods(Reading reading);

  Loop& loop_;
  EvictionSettings settings_;
  NodeFacts& node_;
  Meter& meter_;
  PodDirectory& pods_;
  Recorder& recorder_;
  Hooks hooks_;
  Evictor evictor_{loop_, pods_, recorder_};
  std::optional<StorageLimits> storage_limits_;
  PressureTracker tracker_{settings_};
  std::vector<Reading> readings_;
  bool waits_for_runtime_ = false;
  std::set<PodUid> victims_;              // Evicted under pressure, and not yet running again.
  std::set<std::string_view> announced_;  // Signals whose present breach has been reported.
  ConsumerMeter consumers_{loop_, meter_, pods_, victims_, hooks_.measure_host_paths};
  CulpritFinder culprits_{loop_, pods_, evictor_, consumers_};
  TaskGroup tasks_;
};

}  // namespace podloop
