#pragma once

// What becomes of a pod that asks for something that podloop cannot honour or does not know.

#include "agent/pod/transition.h"

namespace podloop {

// Whether nothing of the pod may be started. One that another agent has left running is cared for like any other.
bool IsHeldBack(Transition& step);
// Such a pod can gain an ephemeral container that has the same trouble.
bool IsHeldBack(Transition& step, const Container& container);

}  // namespace podloop
