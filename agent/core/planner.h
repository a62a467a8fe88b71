#pragma once

#include <vector>

#include "agent/core/pod_memory.h"
#include "api/settings.h"

namespace podloop {

struct StopAction {
  enum class Cause { kLiveness, kStartup, kPostStart, kImageChanged, kSandboxChanged, kSuperseded, kUnknownState };
  ContainerId id;
  Cause cause;
  bool restart;  // A new instance follows, however this one exits.
  bool operator==(const StopAction&) const = default;
};

struct StartAction {
  std::string container;
  int attempt = 0;
  // An instance that was created and not started, perhaps by a call that is still under way. It is started if
  // `reuse`, and otherwise removed before another is made.
  ContainerId created{};
  bool reuse = false;
  Duration next_backoff{};  // For a restart: the wait that the one after it will have.
  bool operator==(const StartAction&) const = default;
};

struct BackOff {
  std::string container;
  Duration delay;
  TimePoint until;
  bool operator==(const BackOff&) const = default;
};

// The worker carries out the first part that is not empty, looks again and plans again.
struct Plan {
  bool finish = false;  // Nothing of the pod will ever be started again.
  std::vector<StopAction> stops;
  std::vector<SandboxId> stray_sandboxes;  // Ready, and not the pod's newest.
  std::optional<int> new_sandbox;          // Its attempt.
  std::vector<StartAction> starts;
  std::vector<BackOff> backoffs;
  bool operator==(const Plan&) const = default;
};

struct PlanFacts {
  const Pod& pod;
  const ObservedPod& observed;
  const PodHealth& health;
  const PodMemory& memory;
  const SyncSettings& settings;
  TimePoint now;
  ContainerId failed_post_start{};
};

Plan PlanPod(const PlanFacts& facts);

struct Garbage {
  std::vector<Instance> instances;
  std::vector<SandboxId> sandboxes;
};

// What the runtime need no longer keep. Each container's last exit stays, for its status and its log.
Garbage FindGarbage(const ObservedPod& observed);
Garbage Everything(const ObservedPod& observed);

}  // namespace podloop
