#pragma once

#include "agent/loop/room.h"
#include "agent/resources/resize_rules.h"
#include "api/event.h"

namespace podloop {

// Decides which size each of a cluster's pods is allocated. A resize is accepted whole or not at all, and until then
// the pod's worker gets the pod with the sizes that it had.
class Resizes {
 public:
  Resizes(NodeSettings settings, const Room& room, Recorder& recorder)
      : settings_(std::move(settings)), room_(room), recorder_(recorder) {}

  // The pod for a new worker. `stored` is from its record, and empty if it has none.
  PodPtr Resume(PodPtr desired, const PodSizes& stored);
  // The pod to follow `current`. Unless `may_judge`, a resize waits.
  PodPtr Allocate(PodPtr desired, const PodPtr& current, bool may_judge);
  void Forget(const PodUid& uid) { deferred_.erase(uid); }

  bool any_deferred() const { return !deferred_.empty(); }
  // In the order in which they get room.
  std::vector<PodUid> Deferred() const;

 private:
  struct Wait {
    ResizeRank rank;
    uint64_t turn;
  };

  std::optional<Cause> Judge(const Pod& desired, const Pod& current) const;
  PodPtr Hold(const Pod& desired, const PodSizes& sizes, PendingResize pending);

  NodeSettings settings_;
  const Room& room_;
  Recorder& recorder_;
  std::map<PodUid, Wait> deferred_;
  uint64_t turns_ = 0;
};

}  // namespace podloop
