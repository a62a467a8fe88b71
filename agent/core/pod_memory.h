#pragma once

// What podloop must know of a pod that the runtime does not, or may forget.

#include <map>

#include "agent/core/pod_directory.h"
#include "api/observed.h"

namespace podloop {

struct ContainerMemory {
  // The newest instance, and when it was first seen in its present state.
  ContainerId id;
  SandboxId sandbox;
  InstanceState state = InstanceState::kCreated;
  TimePoint since;
  // The wait before the next restart, and when the last one was granted. Zero: it restarts at once.
  Duration backoff{};
  TimePoint restarted_at;
  // Instances of a lower attempt are to be replaced, whatever the restart policy says. It is noted before they are
  // stopped, so that a clean exit on SIGTERM does not pass for the end of their work.
  int replace_below = 0;
  // An unstarted instance whose removal has been asked for. It is not started, since that call may yet land.
  ContainerId condemned;
  bool operator==(const ContainerMemory&) const = default;
};

struct PodMemory {
  std::map<std::string, ContainerMemory, std::less<>> containers;
  int replace_sandboxes_below = 0;
  // Nothing is started in it again: the call that stops it may outlive this agent, and land at any time.
  SandboxId condemned_sandbox;
  std::optional<TimePoint> active_since;
  std::optional<Verdict> verdict;  // The node has decided to end the pod.
  bool removing = false;           // Its removal has begun, and goes through even if it is wanted again.
  bool operator==(const PodMemory&) const = default;

  const ContainerMemory& Of(std::string_view container) const;
  bool IsSuperseded(const Instance& instance) const { return instance.attempt < Of(instance.name).replace_below; }
  void Supersede(const Instance& instance) { containers[instance.name].replace_below = instance.attempt + 1; }
  // Notes each container's newest instance. `age_by_wall_clock` is for ones that began while nobody watched.
  void NoteStates(const ObservedPod& observed, TimePoint now, std::optional<WallTime> age_by_wall_clock);
};

// The instances that a status speaks of, as the start of a pod's history after an agent restart.
ObservedPod RecallInstances(const PodStatus& status, const PodMemory& memory);

enum class RecordAge {
  kCurrent,
  kBehind,         // The pod has started something since.
  kOfAnotherLife,  // The pod was removed since, and its uid used again.
};
RecordAge CompareRecord(const ObservedPod& recalled, const ObservedPod& fresh);

// `fresh`, with each container's last two instances kept from `earlier` where the runtime has lost them. So restart
// counts go on, and what has run is not taken for new.
ObservedPod WithRemembered(ObservedPod fresh, const ObservedPod& earlier);

}  // namespace podloop
