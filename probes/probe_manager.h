#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "base/metrics.h"
#include "probes/probe_worker.h"

namespace podloop {

// A running instance, which is probed as its container's spec asks.
struct ProbeTarget {
  std::string container;
  ContainerId id;
  TimePoint running_since;
  // What an earlier run of the agent knew. They count only when the id is first seen.
  bool was_started = false;
  bool was_ready = false;
};

// Schedules every probe of every pod and applies the thresholds.
class ProbeManager {
 public:
  // `on_result` hears of each change of a verdict, from the loop and never from inside a call to this class.
  ProbeManager(Loop& loop, Prober& prober, Recorder& recorder, std::function<void(ProbeResult)> on_result);
  ~ProbeManager();

  // Probes exactly `targets` from now on. An id seen before keeps its state.
  void Sync(const PodPtr& pod, const std::vector<ProbeTarget>& targets, const std::string& pod_ip);
  // For a pod that is stopping: its liveness and startup probes end, and readiness goes on.
  void StopKillingProbes(const PodUid& uid);
  void Remove(const PodUid& uid);

  // An entry for each target.
  PodHealth HealthOf(const PodUid& uid) const;
  std::vector<ProbeReport> Reports(const PodUid& uid) const;
  // For /metrics/probes.
  void WriteMetrics(MetricsWriter& metrics) const;

 private:
  struct Probed;
  struct PodProbes;
  std::unique_ptr<Probed> Begin(PodProbes& probes, const ProbeTarget& target);

  ProbeServices services_;
  std::map<PodUid, std::unique_ptr<PodProbes>> pods_;
};

}  // namespace podloop
