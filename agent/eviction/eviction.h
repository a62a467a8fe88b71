#pragma once

#include <functional>
#include <set>

#include "agent/eviction/blame.h"
#include "agent/eviction/storage_limits.h"
#include "agent/stats/host_writes.h"

namespace podloop {

// Watches memory, disk and process ids, keeps NodeFacts::pressure current, and evicts one pod at a time while a
// threshold is met: a manifest's pod that has caused that, or else a cluster's or an app's in the kubelet's order.
class Eviction {
 public:
  struct Hooks {
    std::function<Task<>()> reclaim_disk;  // Removes unused images.
    std::function<void()> on_pressure_change;
    std::function<Task<std::optional<HostUse>>(PodPtr, uint64_t filesystem)> measure_host_paths{};
  };

  Eviction(Loop& loop, EvictionSettings settings, NodeFacts& node, Meter& meter, PodDirectory& pods, Recorder& recorder,
           Hooks hooks);
  void WriteMetrics(MetricsWriter& metrics) const { evictor_.WriteMetrics(metrics); }

 private:
  Task<> WatchPressure();
  Task<bool> RelievePressure();
  Task<std::vector<Breach>> Observe();
  Task<> KeepBaselines();
  void SetBaseline(const Reading& reading, const std::vector<Consumer>& consumers);
  Task<std::optional<Consumer>> FindManifestCulprit(Reading reading);
  Task<std::optional<Consumer>> RankOtherPods(Reading reading);
  Task<std::vector<Consumer>> Measure(Reading reading, std::vector<PodPtr> pods);
  Task<std::optional<HostUse>> MeasureOnHost(Reading reading, PodPtr pod);
  // Empty if no manifest's pod could be blamed.
  std::vector<PodPtr> PodsToCompare() const;
  WallTime StartOf(const PodUid& uid) const;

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
  NodeLevels levels_;  // What `readings_` are of.
  std::vector<Reading> readings_;
  std::map<std::string_view, Baseline> baselines_;  // By signal.
  // The runtime measures writable layers only now and then, so a disk's baseline is taken again, and the finding that
  // no pod has filled it stands only, at these times.
  std::map<std::string_view, TimePoint> second_looks_;
  std::map<std::string_view, TimePoint> acquittals_;
  bool gave_time_to_observe_ = false;
  std::set<PodUid> victims_;              // Evicted under pressure, and not yet running again.
  std::set<std::string_view> announced_;  // Signals whose present breach has been reported.
  TaskGroup tasks_;
};

}  // namespace podloop
