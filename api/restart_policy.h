#pragma once

// What follows a container's exit: its first matching rule decides, else its own policy, else the pod's.

#include "api/observed.h"
#include "api/pod.h"

namespace podloop {

RestartPolicy PolicyOf(const PodSpec& spec, const Container& container);
// The action of the first rule that the exit matches.
std::optional<RestartAction> RuleFor(const Container& container, const Instance& exited);
// Whether any exit at all would have it started again.
bool MayRestart(const PodSpec& spec, const Container& container);
// Whether the pod has a container that is started again however it ends.
bool NeverFinishes(const PodSpec& spec);
// Whether that is true of the pod and all its regular containers, so that running it again repeats no work.
bool RunsOnlyServers(const PodSpec& spec);

}  // namespace podloop
