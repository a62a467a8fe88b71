#pragma once

#include <set>

#include "agent/resources/admission.h"
#include "agent/resources/allocators.h"

namespace podloop {

// Keeps two accounts of the node's ports and resources. A pod is judged against what has been promised, so that it is
// not refused for one that is leaving, and it starts only once what it needs is no longer held.
class Room {
 public:
  Room(const NodeFacts& node, const NodeSettings& settings, const RuntimeHealth& runtime, const Allocators& allocators);

  // True if that may change the answer for a pod that waits.
  bool Note(const PodPtr& pod, bool promised, bool holds);
  const Admission& promised() const { return promised_; }
  bool IsFreeFor(const Pod& pod, const PodUid& namesake) const;
  // A pod that is leaving counts until it has stopped.
  std::optional<Cause> CheckGrowth(const Pod& from, const Pod& to) const { return taken_.CheckGrowth(from, to); }

 private:
  struct Claim {
    PodPtr pod;
    bool promised = false;
    bool holds = false;
  };

  Admission promised_;
  Admission taken_;  // Promised or held.
  std::map<PodUid, Claim> claims_;
  std::set<PodUid> leaving_;
};

}  // namespace podloop
