#pragma once

// Frees what a pod has written, and keeps an evicted file pod away for a while.

#include "agent/pod/transition.h"

namespace podloop {

// For relief if the pod is to come back, and otherwise for good.
StopPurpose PurposeOfEviction(const Pod& pod);
// Sets the back-off for a stop for relief that begins now.
void BeginRelief(Transition& step, const input::Stop& stop);
// Shows the eviction as what keeps the pod down. True once its back-off is over, or if there is none.
bool HasServedBackOff(Transition& step);
void ShowEviction(Transition& step);

// True once the volumes are released, or cannot be.
bool ReleaseScratch(Transition& step);
// On a full disk the runtime can record no exit and remove nothing, so the volumes that fill it cannot wait for that.
void ReleaseScratchIfStuck(Transition& step);
// Whether an eviction has freed all that it is going to.
bool HasGivenRelief(const PodState& state);

}  // namespace podloop
