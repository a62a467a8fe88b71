#pragma once

#include "agent/releases/release.h"

namespace podloop {

// The revisions that ran before the agent started and that the loop has not been given yet. Their UIDs and their room
// on the node are still theirs.
class ReturningPods {
 public:
  explicit ReturningPods(const ReleasesByName& releases) : releases_(releases) {}

  void Add(const Release& release) { names_[release.running()->uid] = release.name(); }
  // Null if none has this UID.
  PodPtr Find(const PodUid& uid) const;
  // Those that a file still names.
  std::vector<PodPtr> Wanted();

 private:
  const ReleasesByName& releases_;
  std::map<PodUid, std::string> names_;
};

// The loop tells pods apart by UID alone, so the pod that has one keeps it, also over a restart of the agent.
Status CheckUidIsFree(const Pod& pod, const PodDirectory& in_loop, const ReturningPods& returning);

}  // namespace podloop
