#pragma once

#include "base/metrics.h"

namespace podloop {

// Prometheus' usual process_* series, and kubernetes_build_info.
void WriteProcessMetrics(MetricsWriter& metrics);
// Only process_start_time_seconds.
void WriteProcessStart(MetricsWriter& metrics);
WallTime ProcessStart();

}  // namespace podloop
