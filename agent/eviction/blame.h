#pragma once

// Which pod has caused a shortage, if any has. A static pod has no controller to replace it and loses its emptyDirs
// when it is evicted, so it does not pay for what the machine or another pod has taken. No I/O.

#include <map>
#include <set>

#include "agent/eviction/eviction_rules.h"

namespace podloop {

// One signal's level at some time, and what each pod used then.
struct Baseline {
  int64_t available = 0;
  bool under_pressure = false;
  WallTime at{};
  std::map<PodUid, int64_t> usage{};
  std::map<PodUid, HostUse> on_host{};
  std::set<PodUid> unanswered{};  // The runtime did not tell their layers' sizes, so they have no `usage`.

  // The pod has given up all that it had.
  void Forget(const PodUid& uid);
};

Baseline TakeBaseline(const Reading& reading, const std::vector<Consumer>& consumers, WallTime now);
// Whether the pod was there at the baseline's time and is not in it, as when its source was heard late.
bool IsMissingFrom(const Baseline& baseline, const PodUid& uid, WallTime started_at, WallTime now);
// For a reading above its threshold.
bool HasMovedFrom(const Baseline& baseline, const Reading& reading);
// False if nothing is really short, and while a shortage that no pod caused gets no worse.
bool IsWorthJudging(const Baseline* baseline, const Reading& reading);

// What its host paths have gained, if that is about what it has written.
int64_t AddedOnHost(const Consumer& consumer, const Baseline& baseline, WallTime now);
// `consumers` are all pods, spared or not. With no baseline, none is known to have grown.
const Consumer* FindCulprit(const Reading& reading, const Baseline* baseline, const std::vector<Consumer>& consumers,
                            WallTime now);

}  // namespace podloop
