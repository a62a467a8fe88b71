#pragma once

// How containers and sandboxes are stopped: a fresh look, then the intent, then the hook and the call.

#include "agent/pod/transition.h"

namespace podloop {

// Notes the intent to stop `id`, if the evidence is fresh. ContinueStops does the rest.
void Terminate(Transition& step, const ContainerId& id, StopCause cause);
// Stops all of the pod that lies outside `kept`, which may be null. True if there is nothing.
bool ClearOut(Transition& step, const ObservedSandbox* kept);
// Whether the instance may run, and has no place in `kept`.
bool IsStray(const PodState& state, const Instance& instance, const ObservedSandbox* kept);
void ContinueStops(Transition& step);

// Instances stop in order of rank: all else first, then the sidecars from last to first.
int StopRank(const Pod& pod, const Container& container);
int StopRank(const Pod& pod, const Instance& instance);
// Whether the instance is stopped along with all the others, so that sidecars go last.
bool StopsWholePod(const Instance& instance);

}  // namespace podloop
