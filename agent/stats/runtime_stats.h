#pragma once

#include <map>
#include <vector>

#include "base/loop/loop.h"
#include "runtime/runtime.h"

namespace podloop {

using StatsByPod = std::map<PodUid, std::vector<cri::ContainerStats>>;

// What the runtime says of these pods' containers. A pod that it does not answer for within seconds is left out, so a
// shim that is stuck costs only the figures of its own pods.
Task<StatsByPod> ListStatsOf(Loop& loop, Runtime& runtime, std::vector<PodUid> pods);

}  // namespace podloop
