#pragma once

#include <list>

#include "base/broadcast.h"
#include "base/loop/async.h"
#include "runtime/groups/placement.h"
#include "runtime/runtime.h"

namespace podloop {

enum class ShimReply { kAnswers, kSilent, kGone };
// Asks the shim of a sandbox, through the runtime.
Task<ShimReply> AskShim(Loop& loop, Runtime& runtime, SandboxId sandbox);

// A seat for a sandbox that is yet to be made. It counts towards its group until it is used or dropped.
class HeldSeat;

// Starts and stops sandboxes so that they share shims, where containerd is set up for that. It stores nothing: the
// sandboxes' annotations say who is where. In any doubt a pod gets a shim of its own. It must outlive its seats.
class ShimGroups {
 public:
  ShimGroups(Loop& loop, Runtime& runtime) : loop_(loop), runtime_(runtime), survey_turn_(loop, 1), changed_(loop) {}

  // Counts a pod among those that are about to take a seat.
  using Ticket = Subscription;

  // These two may take seconds, change nothing in the runtime, and can be cancelled. The first reads the runtime's
  // settings and sandboxes, once for all the pods that ask together. It gives null to a pod that would not share.
  Task<Ticket> AskForSeat(PodPtr pod);
  Task<std::shared_ptr<HeldSeat>> TakeSeat(PodPtr pod, Ticket ticket);
  // `calls` is the pod's own view of the runtime. `held` may be null.
  Task<Result<SandboxId>> RunSandbox(Runtime& calls, cri::SandboxConfig config, std::shared_ptr<HeldSeat> held);
  Task<Status> StopSandbox(Runtime& calls, SandboxId id);

 private:
  friend class HeldSeat;
  class Departure;
  struct Question;

  Task<bool> AreShimsShared();
  // True if shims are shared, and `ready_` is no older than the call.
  Task<bool> Survey();
  Task<bool> ReadRuntime();
  Task<std::shared_ptr<HeldSeat>> TryGroup(Seat seat, Placement placement);
  Task<ShimReply> AskTogether(SandboxId witness);
  std::shared_ptr<HeldSeat> SeatInNewGroup(Seat seat);
  bool Has(const std::string& group, GroupMember::State state) const;
  std::vector<GroupMember> Members() const;
  std::set<std::string> AvoidedGroups();
  bool KeepsShimForNewcomer(const SandboxId& id) const;

  Loop& loop_;
  Runtime& runtime_;
  std::map<SandboxId, std::optional<Seat>> ready_;  // Empty while shims are not shared.
  std::list<GroupMember> newcomers_;
  std::multiset<std::string> tickets_;  // The namespace of each.
  std::list<SandboxId> leaving_;
  std::map<std::string, TimePoint> avoided_until_;
  std::map<SandboxId, std::weak_ptr<Question>> questions_;
  uint64_t groups_made_ = 0;
  uint64_t surveys_begun_ = 0;
  uint64_t last_survey_ = 0;
  TimePoint surveyed_at_;
  bool shares_ = false;
  Semaphore survey_turn_;
  Condition changed_;
};

}  // namespace podloop
