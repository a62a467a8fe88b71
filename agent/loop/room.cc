#include "agent/loop/room.h"

#include <algorithm>

namespace podloop {

Room::Room(const NodeFacts& node, const NodeSettings& settings, const RuntimeHealth& runtime,
           const Allocators& allocators)
    : promised_(node, settings, runtime), taken_(node, settings, runtime) {
  for (Admission* account : {&promised_, &taken_})
    account->TrustDeviceHolders([&allocators](const PodUid& uid) { return allocators.Hold(uid); });
}

bool Room::Note(const PodPtr& pod, bool promised, bool holds) {
  const PodUid& uid = pod->uid;
  const Claim claim{pod, promised, holds};
  const Claim before = std::exchange(claims_[uid], claim);
  if (!promised && !holds) claims_.erase(uid);
  const auto update = [&](Admission& account, bool counted, bool counts) {
    if (before.pod == pod && counted == counts) return;
    if (counts) {
      account.Add(pod);
    } else {
      account.Remove(uid);
    }
  };
  update(promised_, before.promised, promised);
  update(taken_, before.promised || before.holds, promised || holds);
  if (holds && !promised) {
    leaving_.insert(uid);
  } else {
    leaving_.erase(uid);
  }
  const bool resized = before.pod && before.pod != pod && TotalSize(before.pod->spec) != TotalSize(pod->spec);
  return before.promised != promised || (before.holds && !holds) || resized;
}

bool Room::IsFreeFor(const Pod& pod, const PodUid& namesake) const {
  // Of a pod that was removed while the agent was down, the ports are not known.
  const auto unknown = [&](const PodUid& uid) { return claims_.at(uid).pod->spec.containers.empty(); };
  return taken_.HasRoomFor(pod, namesake) && !(HasHostPorts(pod) && std::ranges::any_of(leaving_, unknown));
}

}  // namespace podloop
