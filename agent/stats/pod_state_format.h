#pragma once

#include "agent/loop/interfaces/pod_directory.h"
#include "agent/stats/pieces.h"

namespace podloop {

// The wanted pods under kube-state-metrics' names and labels, for a machine that has no cluster to run it in.
// `pods` must outlive the result.
Pieces EncodePodStateMetrics(const PodDirectory& pods, std::string node_name);

}  // namespace podloop
