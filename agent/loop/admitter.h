#pragma once

#include <set>

#include "agent/loop/pod_slots.h"
#include "agent/loop/resizes.h"
#include "agent/loop/room.h"

namespace podloop {

// Settles what lies between pods: which are admitted, refused or preempted, at what size, and whose turn it is to
// start.
class Admitter {
 public:
  Admitter(const PodWorker::Surroundings& around, const NodeSettings& settings, PodSlots& slots);

  // Gives a promise or a refusal to a pod that wants room and has no promise. It may preempt others.
  void Judge(PodSlot& slot);
  // Brings the node's accounts in line with the pod's state.
  void Account(PodSlot& slot);
  // The same after its worker has moved on, which may also leave it waiting.
  void NoteProgress(PodSlot& slot);
  // Before its slot is erased.
  void Forget(const PodSlot& slot);
  // Has the pods and resizes that wait judged again.
  void ReconsiderSoon();

  // The pod with the sizes that it is allocated: for a new worker, and for one that has an earlier version of it.
  PodPtr Resume(PodPtr desired, const PodSizes& stored) { return resizes_.Resume(std::move(desired), stored); }
  PodPtr Allocate(const PodSlot& slot, PodPtr desired);

  Admittance AdmittanceOf(const PodSlot& slot) const;
  std::optional<Cause> WouldRefuse(const Pod& pod) const;
  const Admission& promised() const { return room_.promised(); }

 private:
  void Preempt(PodSlot& victim);
  void RetryResize(PodSlot& slot);
  void Reconsider();

  const NodeFacts& node_;
  PodSlots& slots_;
  Room room_;
  Resizes resizes_;
  std::set<PodUid> waiting_;  // Queued or refused.
  Timer reconsider_;
};

}  // namespace podloop
