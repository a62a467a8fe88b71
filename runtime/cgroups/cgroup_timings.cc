#include "runtime/cgroups/cgroup_timings.h"

#include <map>
#include <mutex>

namespace podloop {
namespace {

struct CgroupTimings {
  std::mutex mutex;
  std::map<std::string_view, Histogram> by_operation;
};

// Never destroyed, since a thread that a dead mount has held up can outlive main.
CgroupTimings& TheCgroupTimings() {
  static auto* const timings = new CgroupTimings;
  return *timings;
}

}  // namespace

CgroupStopwatch::~CgroupStopwatch() {
  const Duration taken = std::chrono::steady_clock::now() - began_;
  CgroupTimings& timings = TheCgroupTimings();
  const std::scoped_lock lock(timings.mutex);
  timings.by_operation.try_emplace(operation_).first->second.Observe(taken);
}

void WriteCgroupTimings(MetricsWriter& metrics) {
  metrics.Histograms("kubelet_cgroup_manager_duration_seconds", "Time taken to make, change or remove a cgroup.");
  CgroupTimings& timings = TheCgroupTimings();
  const std::scoped_lock lock(timings.mutex);
  for (const auto& [operation, times] : timings.by_operation) metrics.Add(times, {{"operation_type", operation}});
}

}  // namespace podloop
