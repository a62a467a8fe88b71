#include "agent/loop/pod_slots.h"

namespace podloop {

PodSlot& PodSlots::Add(std::unique_ptr<PodWorker> worker) {
  const PodPtr pod = worker->state().pod;
  PodSlot& slot = slots_[pod->uid];
  slot.worker = std::move(worker);
  if (pod->IsStatic()) {
    slot.static_name = pod->FullName();
    static_names_[slot.static_name].push_back(&slot);
  }
  return slot;
}

void PodSlots::Erase(const PodUid& uid) {
  const PodSlot& slot = slots_.at(uid);
  if (const auto named = static_names_.find(slot.static_name); named != static_names_.end()) {
    named->second.remove(&slot);
    if (named->second.empty()) static_names_.erase(named);
  }
  slots_.erase(uid);
}

const PodSlot* PodSlots::Find(const PodUid& uid) const {
  const auto found = slots_.find(uid);
  return found == slots_.end() ? nullptr : &found->second;
}

const std::list<const PodSlot*>& PodSlots::Named(const std::string& full_name) const {
  static const std::list<const PodSlot*> kNone;
  const auto named = static_names_.find(full_name);
  return named == static_names_.end() ? kNone : named->second;
}

bool PodSlots::IsNameTaken(const PodSlot& slot) const {
  bool is_ahead = true;
  for (const PodSlot* other : Named(slot.static_name)) {
    if (other == &slot) {
      is_ahead = false;
    } else if (HoldsRoom(other->state()) || (is_ahead && other->promised)) {
      return true;
    }
  }
  return false;
}

PodUid PodSlots::NamesakeOf(const Pod& pod) const {
  PodUid namesake;
  if (!pod.IsStatic()) return namesake;
  for (const PodSlot* slot : Named(pod.FullName())) {
    if (slot->promised && slot->state().pod->uid != pod.uid) namesake = slot->state().pod->uid;
  }
  return namesake;
}

}  // namespace podloop
