#pragma once

// Statistics, gathered when someone asks and never in the background.

#include <optional>
#include <string>
#include <vector>

#include "agent/stats/pieces.h"
#include "api/pod.h"
#include "base/loop/task.h"

namespace podloop {

struct Usage {
  WallTime at;
  uint64_t cpu_nanoseconds = 0;
  std::optional<uint64_t> cpu_nanocores;  // The rate since an earlier request, if there was one.
  uint64_t working_set_bytes = 0;
  uint64_t usage_bytes = 0;
  uint64_t rss_bytes = 0;
};

struct ContainerUsage {
  std::string name;
  WallTime started_at;
  Usage usage;
  ContainerId id{};
};

struct PodUsage {
  PodPtr pod;
  WallTime started_at;
  Usage usage;
  std::vector<ContainerUsage> containers;  // Those that run.
};

struct NodeUsage {
  Usage usage;
  std::vector<PodUsage> pods;            // Those with a running container.
  std::vector<ContainerUsage> system{};  // The cgroups of the agent, of the runtime and of all pods.
};

class Stats {
 public:
  virtual ~Stats() = default;

  // With `with_rates`, it takes two readings a moment apart unless an earlier request can serve as the first.
  virtual Task<Result<NodeUsage>> Gather(bool with_rates) = 0;
  // The JSON of /stats/summary.
  virtual Task<Result<Pieces>> Summary(bool only_cpu_and_memory) = 0;
  // The text of /metrics/resource. A failure shows as resource_scrape_error.
  virtual Task<std::string> ResourceMetrics() = 0;
  // The text of /metrics/cadvisor. The runtime is not asked.
  virtual Task<Pieces> CadvisorMetrics() = 0;
};

}  // namespace podloop
