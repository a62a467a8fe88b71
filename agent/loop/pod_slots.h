#pragma once

#include <list>
#include <map>

#include "agent/pod/pod_worker.h"

namespace podloop {

// A pod's worker, with what the node holds about the pod.
struct PodSlot {
  std::unique_ptr<PodWorker> worker;
  PodPtr wanted;            // Null once no source asks for it. During a removal, the successor.
  std::string static_name;  // Empty for a cluster's pod.
  bool promised = false;    // Admission has given it room.
  std::optional<Cause> refusal;

  const PodState& state() const { return worker->state(); }
};

// The slots by UID, and those of static pods by name: two of one name never run together.
class PodSlots {
 public:
  PodSlot& Add(std::unique_ptr<PodWorker> worker);
  void Erase(const PodUid& uid);

  const PodSlot* Find(const PodUid& uid) const;
  PodSlot& at(const PodUid& uid) { return slots_.at(uid); }
  const PodSlot& at(const PodUid& uid) const { return slots_.at(uid); }
  const std::map<PodUid, PodSlot>& all() const { return slots_; }

  // In order of arrival.
  const std::list<const PodSlot*>& Named(const std::string& full_name) const;
  // Whether another of its name still runs, or is ahead of it.
  bool IsNameTaken(const PodSlot& slot) const;
  // The admitted pod that `pod` would replace, and that so does not count against it. Empty if there is none.
  PodUid NamesakeOf(const Pod& pod) const;

 private:
  std::map<std::string, std::list<const PodSlot*>> static_names_;
  std::map<PodUid, PodSlot> slots_;
};

}  // namespace podloop
