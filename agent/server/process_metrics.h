#pragma once

#include "base/metrics.h"

namespace podloop {

// Prometheus' usual process_* series, and kubernetes_build_info. What /proc does not give is left out.
void WriteProcessMetrics(MetricsWriter& metrics);

}  // namespace podloop
