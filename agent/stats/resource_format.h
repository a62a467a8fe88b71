#pragma once

#include "agent/stats/readings.h"

namespace podloop {

// The text of /metrics/resource.
std::string EncodeResourceMetrics(const Result<Readings>& readings);

}  // namespace podloop
