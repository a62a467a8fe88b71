#pragma once

// The scheduler's rules that a node checks again.

#include "api/node.h"
#include "api/pod.h"

namespace podloop {

// nodeSelector and required node affinity.
bool SelectsNode(const PodSpec& spec, const NodeFacts& node);
bool Tolerates(const PodSpec& spec, const Taint& taint);

}  // namespace podloop
