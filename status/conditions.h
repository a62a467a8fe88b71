#pragma once

#include "api/pod.h"

namespace podloop {

// The kubelet's five conditions, from the phase and the container statuses. Transition times are left unset.
std::vector<PodCondition> ConditionsOf(const Pod& pod, const PodStatus& status, bool sandbox_ready);

// Works out Ready and ContainersReady again after a container's readiness has changed.
void RefreshReadiness(const Pod& pod, PodStatus& status);

}  // namespace podloop
