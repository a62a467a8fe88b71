#pragma once

#include <map>

#include "api/container.h"
#include "api/reason.h"
#include "base/metrics.h"

namespace podloop {

struct WorkerMetrics {
  struct Starts {
    uint64_t tried = 0;
    std::map<Reason, uint64_t> failed;
  };
  Starts sandboxes;
  std::map<ContainerRole, Starts> containers;
  Histogram syncs;
  Histogram pod_starts;
  uint64_t orphans = 0;

  WorkerMetrics();
  // Null stands for the sandbox.
  Starts& StartsOf(const Container* container);
  void Write(MetricsWriter& writer) const;
};

}  // namespace podloop
