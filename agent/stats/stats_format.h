#pragma once

// Statistics in the kubelet's two formats.

#include "agent/stats/meter.h"
#include "agent/stats/stats.h"

namespace podloop {

struct StorageReadings {
  NodeLevels levels;
  std::map<PodUid, PodDisk> pods;
  std::optional<int64_t> image_bytes{};  // By the runtime's count.
};

std::string EncodeStatsSummary(const NodeFacts& node, WallTime booted_at, const NodeUsage& usage,
                               const std::optional<StorageReadings>& storage);
std::string EncodeResourceMetrics(const Result<NodeUsage>& usage);

}  // namespace podloop
