#pragma once

// Which pods share a shim. Pure.

#include <set>
#include <span>

#include "api/pod.h"

namespace podloop {

// A shim costs 3 to 5 MiB and a further pod 0.2, so beyond this a larger group saves little and risks more.
inline constexpr size_t kMostPodsInGroup = 24;
// A shim creates one task at a time, and answers nothing while they queue. After 2 s containerd goes on without the
// answer, and makes a container that cannot start. This bounds sandboxes and containers apart.
inline constexpr size_t kMostStartsInShim = 4;

// A shim's death ends all of its pods, so only those share one that lose nothing by starting again.
bool MayShareShim(const Pod& pod);
// Equal for the replicas of one workload, whatever their version. Empty for a pod that has no controller.
std::string WorkloadKeyOf(const Pod& pod);

// A sandbox's place in a group.
struct Seat {
  std::string ns;
  std::string workload;
  std::string group;
};

struct GroupMember {
  enum class State { kWaiting, kStarting, kReady, kLeaving };
  Seat seat;
  State state = State::kReady;
  SandboxId sandbox{};   // Empty until it is ready.
  bool overdue = false;  // Its start seems to hang, so no other is held back for it.
};

struct Placement {
  enum class Verb {
    kNewGroup,
    kJoin,
    kWait,  // For a group's first sandbox: two that start one shim at once can take each other's socket.
    kBusy,  // The groups that have room are making enough sandboxes. Ask again when one has ended.
  };
  Verb verb = Verb::kNewGroup;
  std::string group{};
  SandboxId witness{};  // For kJoin: a member through which the shim can be asked.
  bool operator==(const Placement&) const = default;
};

// The fullest group that will do, so that the others can empty. `newcomer` has no group yet.
// `behind` is how many more of its namespace want a seat. The groups that a crowd will need fill side by side.
Placement PlaceInGroup(const Seat& newcomer, std::span<const GroupMember> members, const std::set<std::string>& avoided,
                       size_t behind);

}  // namespace podloop
