#pragma once

#include <span>

#include "agent/apps/interfaces/app_report.h"
#include "base/metrics.h"

namespace podloop::apps {

void WriteAppMetrics(MetricsWriter& writer, std::span<const AppReport> apps, bool folder_readable);

}  // namespace podloop::apps
