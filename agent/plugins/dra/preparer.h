#pragma once

#include "agent/plugins/dra/drivers.h"
#include "agent/plugins/dra/state_file.h"

namespace podloop::dra {

// Owns the record of which pods use which claims, and has the drivers keep a claim prepared while it has a user.
//
// A claim is on disk before any driver hears of it, and keeps its last user until every driver has unprepared it. A
// driver never has two calls about one claim under way. For one pod, Prepare and Leave must not overlap.
class Preparer {
 public:
  // `recorded` is what `file` has loaded.
  Preparer(Loop& loop, Drivers& drivers, StateFile& file, Claims recorded)
      : loop_(loop), drivers_(drivers), file_(file), claims_(std::move(recorded)), call_ended_(loop) {}

  const Claims& claims() const { return claims_; }
  // Null unless the pod is recorded as a user.
  const Claim* Find(const ClaimName& name, const PodUid& user) const;
  bool IsUser(const PodUid& pod) const;

  // Makes the pod a user of all of `wanted`, or of none.
  Status Join(const PodUid& pod, Claims wanted);
  // For a claim that the kubelet has recorded.
  void NoteAllocation(const ClaimName& name, Claim read);
  // Succeeds when all of the pod's claims are prepared and that is on disk. It may be cancelled.
  Task<Status> Prepare(PodUid pod);
  // Succeeds when the pod uses no claim any more.
  Task<Status> Leave(PodUid pod);

  // A call under way about one of the pod's claims, for people; or empty.
  std::string Activity(const PodUid& pod) const;

 private:
  Task<Status> AskAllDrivers(Verb verb, PodUid pod);
  Task<> AskDriver(Verb verb, PodUid pod, std::string driver, Status& outcome);
  // The claims of the pod that need this call.
  Batch BatchFor(Verb verb, const PodUid& pod, const std::string& driver) const;
  Task<> SeeCallThrough(Verb verb, std::string driver, Batch batch, std::shared_ptr<std::optional<Status>> outcome);
  void LeaveWhatNeedsNoCall(const PodUid& pod);

  Loop& loop_;
  Drivers& drivers_;
  StateFile& file_;
  Claims claims_;
  std::map<std::pair<ClaimName, std::string>, Verb> under_way_;  // By claim and driver.
  Condition call_ended_;
  // A call outlasts a pod that stops waiting. Were it cancelled, the unprepare that follows could overtake it.
  TaskGroup calls_;
};

}  // namespace podloop::dra
