#pragma once

#include "agent/pod/transition.h"

namespace podloop {

enum class Sweep {
  kOld,  // Each container's last exit stays, for its status and its log.
  kEverything,
};

// An evicted pod gives back all the disk that it can.
Sweep SweepAfterEnd(const PodState& state);
job::RemoveGarbage FindGarbage(const PodState& state, Sweep sweep);
// Has the logs and evidence of each instance kept, and then removes the garbage. True if there is none.
bool CollectGarbage(Transition& step, Sweep sweep);

}  // namespace podloop
