#pragma once

// When a pod asks the allocators for its share of the node, and when it gives that back.

#include "agent/pod/transition.h"

namespace podloop {

// For a pod that is to run. True once something of it may be started. `clear`: no earlier sandbox is left to stop.
bool KeepReservation(Transition& step, bool has_sandbox, bool clear);
// The allocators are asked again before the next start.
void DoubtReservation(Transition& step);
// For a pod of which nothing runs or is to run. True once it holds nothing, or while a failed try is backed off.
bool GiveBackReservation(Transition& step);

}  // namespace podloop
