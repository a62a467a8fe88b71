#pragma once

#include <algorithm>
#include <map>
#include <set>

#include "agent/pod/obstacles.h"
#include "agent/pod/stages.h"

namespace podloop {

struct RestartBackOff {
  Duration delay{};  // Before the next restart.
  TimePoint restarted_at;
  bool operator==(const RestartBackOff&) const = default;
};

// The last stop for relief.
struct EvictionBackOff {
  std::string message;
  Duration delay{};
  TimePoint until;
  bool operator==(const EvictionBackOff&) const = default;
};

// What must outlast the agent, beside the stage and the instances.
struct PodMemory {
  int life = 0;
  std::map<std::string, RestartBackOff, std::less<>> backoffs;
  std::optional<EvictionBackOff> eviction;
  // Nothing is started in these again: the call that stops one may outlive this agent, and land at any time.
  std::set<SandboxId> condemned;
  std::set<ContainerId> discarded;  // Likewise for unstarted instances that are to be removed.
  // When this life was first let in. Across a reboot only the wall clock can tell.
  std::optional<TimePoint> active_since;
  WallTime active_at;
  // It is stopped for maintenance, and nothing of it starts.
  bool parked = false;
  // The instances that it had when it was last parked. They do not keep a pod under Never from a new sandbox.
  std::set<ContainerId> before_parking;
  bool operator==(const PodMemory&) const = default;
};

// What an agent leaves of a pod for the next.
struct PodRecord {
  enum class Origin {
    kStored,
    kApiServer,  // Made from a status, which names no life and is final if its phase is.
  };
  std::variant<stage::Queued, stage::Stopping, stage::Ended, stage::Removing> stage;
  PodMemory memory;
  std::vector<Instance> instances;
  PodSizes allocated{};   // Only for a cluster's pod.
  bool resizing = false;  // It may not have those yet.
  Origin origin = Origin::kStored;
  int first_usable_sandbox = 0;   // An attempt. Format 1 noted a restart in this way.
  bool has_raw_messages = false;  // Format 1 did not strike secrets from them, so they are read again.
  bool operator==(const PodRecord&) const = default;

  bool HasEnded() const {
    return std::holds_alternative<stage::Ended>(stage) || std::holds_alternative<stage::Removing>(stage);
  }
};

// The order of what is known and what has happened since.
struct EvidenceTimes {
  TimePoint looked_at;         // When the last look that succeeded began.
  TimePoint changed_at;        // When a call of ours that changes the pod last ended.
  TimePoint cause_to_stop_at;  // When a new cause to stop something last arose.
  TimePoint edited_at;         // When the spec last changed.
};

// How far the stop of one instance has come.
struct Termination {
  Seconds grace;  // What is left of it.
  bool pre_stop_over = false;
  bool withdrawn = false;   // The wait for traffic to leave is over.
  TimePoint answered_at{};  // When StopContainer last returned.
};

// A name that the runtime holds for something that it does not list as this pod's.
struct NameConflict {
  TimePoint since;
  int next_attempt = 0;
};

// The sandbox for which this agent has had the allocators' consent.
enum class ReservedFor { kNothing, kNextSandbox, kLiveSandbox };

// What lies between deciding on a start and seeing it done. Keys are containers' names; the sandbox's is empty.
struct Preparations {
  bool volumes_ready = false;
  ReservedFor reserved_for = ReservedFor::kNothing;
  TimePoint volumes_due;
  std::map<std::string, std::pair<job::Configure, job::Configs>> configured;
  std::map<std::string, NameConflict> conflicts;
  std::set<ContainerId> refused;  // Made and then refused a start, both by one job of this agent.
  TimePoint sandbox_not_before;
};

// How far the present stage has come in freeing what the pod has written.
struct Scratch {
  std::optional<TimePoint> unused_since;
  bool volumes_released = false;
};

// How far the pod's own cgroup has followed its allocation.
struct Sizing {
  std::optional<Size> cgroup;  // Unset until this agent is sure.
  PodSizes tried;              // The allocation of the last job::Resize.
  bool under_way = false;
};

struct ActiveJob {
  JobId id;
  Job job;
  TimePoint since;
};

// Everything about one pod. Only Next changes it.
struct PodState {
  PodPtr pod;
  Stage stage;
  std::shared_ptr<const PodRecord> record;  // Until the first look.
  PodMemory memory;
  // The sandboxes, and the instances that have begun. Each container's last two stay when the runtime loses them.
  ObservedPod seen;
  std::vector<Instance> unstarted;  // Created, or with a start that was called off before anything ran.
  EvidenceTimes evidence;

  std::map<ContainerId, StopCause> verdicts;  // Of probes and hooks; they await a look.
  std::map<ContainerId, Termination> terminations;
  std::set<SandboxId> stopped_sandboxes;
  std::map<ContainerId, InstanceState> filed;  // The state in which KeepFiles last had each.
  Preparations preparations;
  Sizing sizing;
  Scratch scratch;
  bool evicted_after_end = false;  // So its last instances go too.
  Obstacles obstacles;
  std::set<uint64_t> warnings;  // Fingerprints of those that are given once.

  std::vector<ActiveJob> jobs;
  JobId last_job = 0;
  size_t changes_in_a_row = 0;

  template <class Kind>
  bool In() const {
    return std::holds_alternative<Kind>(stage);
  }
  template <class Kind>
  const ActiveJob* FindJob() const {
    for (const ActiveJob& active : jobs) {
      if (IsA<Kind>(active.job)) return &active;
    }
    return nullptr;
  }
  template <class Kind>
  const ActiveJob* FindJob(const ContainerId& id) const {
    for (const ActiveJob& active : jobs) {
      if (const auto* held = std::get_if<Kind>(&active.job); held != nullptr && held->id == id) return &active;
    }
    return nullptr;
  }
};

// Null until the pod has stopped for good.
const PodEnd* EndOf(const Stage& stage);
bool AsksForRemoval(const stage::Observing& observing);
bool IsBeingRemoved(const PodState& state);
// Whether the pod is to run, now or once it is let in.
bool WantsRoom(const PodState& state);
// Whether something of it may run, and so use its ports and resources.
bool HoldsRoom(const PodState& state);
// Whether it has stopped, and nothing more is awaited before it may be deleted.
bool IsFinished(const PodState& state);
bool IsLive(const ObservedPod& seen);
// Also before the first look.
bool IsParked(const PodState& state);

template <class Items, class Key>
auto* FindById(Items& items, const Key& id) {
  const auto found = std::ranges::find(items, id, &Items::value_type::id);
  return found == items.end() ? nullptr : &*found;
}

}  // namespace podloop
