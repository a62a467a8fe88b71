#pragma once

// How long this process's changes to cgroups take. They are made on many threads, so the tally is the process's own.

#include <string_view>

#include "base/metrics.h"

namespace podloop {

// Times its scope. `operation` is a literal: create, update or destroy.
class CgroupStopwatch {
 public:
  explicit CgroupStopwatch(std::string_view operation) : operation_(operation) {}
  CgroupStopwatch(const CgroupStopwatch&) = delete;
  CgroupStopwatch& operator=(const CgroupStopwatch&) = delete;
  ~CgroupStopwatch();

 private:
  std::string_view operation_;
  TimePoint began_ = std::chrono::steady_clock::now();
};

void WriteCgroupTimings(MetricsWriter& metrics);

}  // namespace podloop
