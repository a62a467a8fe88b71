#pragma once

#include <functional>
#include <set>

#include "agent/eviction/eviction_rules.h"
#include "agent/loop/interfaces/pod_directory.h"
#include "api/event.h"
#include "base/metrics.h"

namespace podloop {

// Watches memory, disk and process ids, keeps NodeFacts::pressure current, and evicts one pod at a time while a
// threshold is met. It also evicts pods that outgrow their storage limits. Critical pods are only reported.
class Eviction {
 public:
  struct Hooks {
    std::function<Task<>()> reclaim_disk;  // Removes unused images.
    std::function<void()> on_pressure_change;
  };

  Eviction(Loop& loop, EvictionSettings settings, NodeFacts& node, Meter& meter, PodDirectory& pods, Recorder& recorder,
           Hooks hooks);
  void WriteMetrics(MetricsWriter& metrics) const;

 private:
  Task<> WatchPressure();
  Task<bool> RelievePressure();
  Task<std::vector<Breach>> Observe();
  Task<std::vector<Consumer>> MeasureConsumers(Breach breach);
  Task<> WatchLimits();
  Task<bool> EnforceLimits(PodPtr pod);
  Task<> Evict(PodPtr pod, std::string signal, std::string message, Seconds grace);
  std::vector<PodPtr> PodsIn(std::initializer_list<PodStage> stages) const;

  Loop& loop_;
  EvictionSettings settings_;
  NodeFacts& node_;
  Meter& meter_;
  PodDirectory& pods_;
  Recorder& recorder_;
  Hooks hooks_;
  PressureTracker tracker_{settings_};
  bool separate_imagefs_ = false;
  bool gave_time_to_observe_ = false;
  std::set<PodUid> victims_;              // Evicted under pressure, and not yet stopped.
  std::set<std::string_view> announced_;  // Signals whose present breach has been reported.
  std::set<PodUid> overrunning_;          // Critical pods whose present overrun has been reported.
  std::map<std::string, uint64_t> evictions_;
  TaskGroup tasks_;
};

}  // namespace podloop
