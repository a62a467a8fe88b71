#pragma once

#include <optional>

#include "api/node.h"
#include "api/pod.h"
#include "api/reason.h"
#include "api/settings.h"
#include "runtime/runtime_health.h"

namespace podloop {

// The first reason to refuse a pod that has nothing to do with other pods: the node's state, or what it lacks. Pure.
std::optional<Cause> CheckNeeds(const Pod& pod, const NodeFacts& node, const NodeSettings& settings,
                                const RuntimeHealth& runtime);

}  // namespace podloop
