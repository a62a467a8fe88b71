#pragma once

// How what the runtime, the kernel and the probes say enters a pod's state.

#include "agent/pod/transition.h"

namespace podloop {

// Settles which life the pod is in, and leaves Observing for the stage of its record.
void TakeFirstLook(Transition& step, ObservedPod look, TimePoint began);
void TakeLook(Transition& step, ObservedPod look, TimePoint began);
void NoteHealth(Transition& step);

// Whether probes run against the instance.
bool IsProbed(const PodState& state, const Instance& instance);
// Whether a stop for maintenance ends the instance. One that has begun goes through, even after a start or a removal.
bool IsHalted(const PodState& state, const Instance& instance);

}  // namespace podloop
