#pragma once

#include <functional>
#include <vector>

#include "api/event.h"
#include "api/observed.h"
#include "base/loop.h"
#include "base/metrics.h"
#include "base/task.h"

namespace podloop {

struct ProbeOutcome {
  enum class Kind {
    kSuccess,
    kWarning,  // A success with something to say.
    kFailure,
    kUnanswered,  // The runtime gave no answer to an exec, nor to another call about that container.
    kError,       // Not the container's fault; it counts for nothing.
  };
  Kind kind = Kind::kSuccess;
  std::string message;   // The kubelet's wording, for the event.
  std::string detail{};  // For the operator only: the first line of an HTTP body.
};

struct ProbeRequest {
  PodPtr pod;
  const Container* container = nullptr;  // Both point into `pod`.
  const Handler* handler = nullptr;
  ContainerId id;
  std::string pod_ip;  // Empty: loopback.
  Seconds timeout{};   // 0: none, for hooks.
};

// Carries out probes and hooks. The simulator has its own.
class Prober {
 public:
  virtual ~Prober() = default;
  virtual Task<ProbeOutcome> RunProbe(ProbeRequest request) = 0;
  // An exec, httpGet or sleep hook, by the kubelet's rules for hooks.
  virtual Task<Status> RunHook(ProbeRequest request) = 0;
};

// A running instance, which is probed as its container's spec asks.
struct ProbeTarget {
  std::string container;
  ContainerId id;
  TimePoint running_since;
  // What an earlier run of the agent knew. They count only when the id is first seen.
  bool was_started = false;
  bool was_ready = false;
};

struct ProbeRun {
  WallTime at;
  Duration took{};
  ProbeOutcome::Kind kind = ProbeOutcome::Kind::kSuccess;
};

// One probe's state, for the debug endpoint.
struct ProbeReport {
  std::string container;
  ProbeKind kind = ProbeKind::kReadiness;
  Health health = Health::kUnknown;
  std::vector<ProbeRun> recent;  // Oldest first.
  int counted_failures = 0;      // In a row, towards failureThreshold.
  int bad_runs = 0;              // In a row: failures and errors, early ones too.
  WallTime bad_since;
  ProbeOutcome last_bad;
  std::optional<TimePoint> next_run;  // Nothing while it runs, waits for the startup probe, or is done.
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
};

}  // namespace podloop
