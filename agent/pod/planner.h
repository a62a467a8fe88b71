#pragma once

// What a pod's spec and restart policy ask for, given what has been seen of it.

#include "agent/pod/pod_state.h"

namespace podloop {

struct StopAction {
  ContainerId id;
  StopCause cause;
};

struct StartAction {
  std::string container;
  int attempt = 0;
};

struct BackOff {
  std::string container;
  Duration delay;
  TimePoint until;
};

// For the sandbox that is in use.
struct Plan {
  std::vector<StopAction> stops;
  std::vector<StartAction> starts;
  std::vector<BackOff> backoffs;
};

Plan PlanPod(const PodState& state, const SyncSettings& settings, TimePoint now);

bool IsUsable(const PodState& state, const ObservedSandbox& sandbox);
// Null if the pod needs a new one.
const ObservedSandbox* SandboxInUse(const PodState& state);
bool RunsInThisLife(const PodState& state);

// The newest, unless it is of an earlier life or of a round that is run again.
const Instance* CurrentInstance(const PodState& state, const Container& container);
// Whether another instance follows one that podloop stops for `cause`.
bool RestartsAfter(const Pod& pod, const Container& container, StopCause cause);
// It has exited, and its policy lets it rest.
bool IsDone(const PodState& state, const Container& container);
// Nothing of this life will ever be started again.
bool IsOver(const PodState& state);
// For a pod of which nothing runs any more.
PodEnd JudgeEnd(const PodState& state, const stage::Stopping& stopping);

// The wait that follows a restart of `exited`.
Duration NextBackOff(const PodState& state, const SyncSettings& settings, const Instance& exited);
Duration BackOffCap(const PodState& state, const SyncSettings& settings);

}  // namespace podloop
