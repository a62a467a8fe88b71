#pragma once

#include <map>
#include <optional>

#include "api/observed.h"
#include "api/pod.h"
#include "api/reason.h"

namespace podloop {

// A pod's lifecycle, as far as others need to know it.
enum class PodStage {
  kObserving,  // The runtime has not answered about it yet, so it has no status.
  kQueued,     // It waits for another pod to stop, or for a shutdown to be called off.
  kSyncing,
  kStopping,
  kFinished,  // It has ended or was refused.
  kRemoving,
};

// What keeps a pod or one of its containers from starting.
struct Obstacle {
  Reason reason = Reason::kNone;
  std::string message;
  std::optional<TimePoint> retry_at;
  bool operator==(const Obstacle&) const = default;
};

// How a pod has ended.
struct PodEnd {
  Phase phase = Phase::kFailed;
  std::optional<Cause> cause{};  // Set if the node ended it.
  bool refused = false;          // The node did so before it had run.
  bool operator==(const PodEnd&) const = default;
};

// A look at one pod's worker. Its pointers last until the loop next turns.
struct PodView {
  PodPtr pod;
  bool wanted = true;  // False once its source has dropped it.
  PodStage stage = PodStage::kObserving;
  const PodStatus* status = nullptr;  // Null while kObserving.
  const ObservedPod* observed = nullptr;
  std::string activity;  // The step under way, such as `getting image "x"`; empty when idle.
  std::optional<Obstacle> obstacle;
  std::map<std::string, Obstacle> container_obstacles;
  std::optional<PodEnd> end;  // Set while the phase is terminal.

  // A static pod then waits to start again.
  bool IsEvicted() const { return obstacle && obstacle->reason == Reason::kEvicted; }
  // By podloopctl stop.
  bool IsStopped() const { return obstacle && obstacle->reason == Reason::kStopped; }
};

}  // namespace podloop
