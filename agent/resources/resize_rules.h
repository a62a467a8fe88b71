#pragma once

// Which changes of size a node can never make, and in which order it takes the rest. Pure.

#include "api/pod.h"
#include "api/settings.h"
#include "api/size.h"

namespace podloop {

// Empty unless the resize is infeasible whatever the node's load.
std::string WhyNeverResized(const Pod& allocated, const Pod& desired, const NodeSettings& settings);

// The lower comes first: what raises no request, then by priority, then Guaranteed pods.
using ResizeRank = std::tuple<bool, int64_t, bool>;
ResizeRank RankOfResize(const Pod& allocated, const Pod& desired);

// For a pod of which there is no record: what its status says that another agent allocated.
PodSizes SizesInStatus(const Pod& pod);

}  // namespace podloop
