#pragma once

#include "agent/stats/readings.h"

namespace podloop {

// The JSON of /stats/summary.
Pieces EncodeStatsSummary(const NodeFacts& node, Readings readings);

}  // namespace podloop
