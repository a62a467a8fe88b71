#pragma once

// Brings what a pod actually has in line with what it has been allocated. Who allocates is in agent/loop/resizes.h.

#include "agent/pod/planner.h"
#include "agent/pod/transition.h"

namespace podloop {

// Before `next` takes the place of the pod. True if it has other sizes.
bool NoteAllocation(PodState& state, const Pod& next);
// At the first look. Where neither the record nor the look vouches for the pod's cgroup, a job makes sure of it.
void RecallSize(PodState& state, const PodRecord& record, const ObservedPod& look);
// For an instance that was not made with a size on it.
void AssumeSize(const PodState& state, Instance& instance);
// Whether the container's resizePolicy has the instance replaced.
bool MustRestartToResize(const Pod& pod, const Container& container, const Instance& instance);
// For a pod that is to run. True once its cgroup has room for containers of the allocated size.
bool KeepSize(Transition& step, const Plan& plan);
bool IsResizing(const PodState& state);
void NoteResizeEnd(Transition& step, const job::Resize& job, const JobResult& result);

}  // namespace podloop
