#include "agent/stats/resource_format.h"

#include <fmt/core.h>

#include "base/metrics.h"

namespace podloop {
namespace {

// Calls `visit` with the usage, the figures and the labels of the node, of each pod or of each container.
void ForEachAt(std::string_view level, const Readings& readings, const auto& visit) {
  using Labels = MetricsWriter::Labels;
  if (level == "node") return visit(readings.usage.usage, readings.FiguresOfNode(), Labels{});
  for (const PodUsage& pod : readings.usage.pods) {
    const Pod& named = *pod.pod;
    if (level == "pod") {
      visit(pod.usage, readings.FiguresOf(pod), Labels{{"namespace", named.ns}, {"pod", named.name}});
      continue;
    }
    for (const ContainerUsage& container : pod.containers) {
      visit(container.usage, readings.FiguresOf(pod, container),
            Labels{{"container", container.name}, {"namespace", named.ns}, {"pod", named.name}});
    }
  }
}

void WriteLevel(MetricsWriter& metrics, std::string_view level, const Readings& readings) {
  using Labels = MetricsWriter::Labels;
  metrics.Counter(fmt::format("{}_cpu_usage_seconds_total", level), fmt::format("CPU time used by the {}.", level));
  ForEachAt(level, readings, [&](const Usage& usage, const CgroupFigures*, Labels labels) {
    metrics.Add(ToSeconds(Duration(usage.cpu_nanoseconds)), labels, usage.at);
  });
  metrics.Gauge(fmt::format("{}_memory_working_set_bytes", level), fmt::format("Working set of the {}.", level));
  ForEachAt(level, readings, [&](const Usage& usage, const CgroupFigures*, Labels labels) {
    metrics.Add(usage.working_set_bytes, labels, usage.at);
  });
  metrics.Gauge(fmt::format("{}_swap_usage_bytes", level), fmt::format("Swap used by the {}.", level));
  ForEachAt(level, readings, [&](const Usage& usage, const CgroupFigures* figures, Labels labels) {
    if (figures != nullptr) metrics.Add(figures->swap_bytes, labels, usage.at);
  });
}

}  // namespace

std::string EncodeResourceMetrics(const Result<Readings>& readings) {
  MetricsWriter metrics;
  metrics.Gauge("resource_scrape_error", "1 if the statistics could not be gathered.").Add(readings ? 0 : 1);
  if (!readings) return metrics.Take();
  for (const std::string_view level : {"node", "pod", "container"}) WriteLevel(metrics, level, *readings);
  metrics.Gauge("container_swap_limit_bytes", "The most swap that the container may use.");
  ForEachAt("container", *readings,
            [&](const Usage& usage, const CgroupFigures* figures, MetricsWriter::Labels labels) {
              if (figures != nullptr && figures->swap_limit_bytes)
                metrics.Add(*figures->swap_limit_bytes, labels, usage.at);
            });
  metrics.Gauge("container_start_time_seconds", "When the container started, in Unix time.");
  for (const PodUsage& pod : readings->usage.pods) {
    for (const ContainerUsage& container : pod.containers) {
      metrics.Add(ToSeconds(container.started_at.time_since_epoch()),
                  {{"container", container.name}, {"namespace", pod.pod->ns}, {"pod", pod.pod->name}});
    }
  }
  return metrics.Take();
}

}  // namespace podloop
