#pragma once

#include <array>
#include <functional>

#include "base/metrics.h"
#include "base/net/http.h"
#include "base/net/url.h"

namespace podloop {

// The kubelet's named checks behind /healthz, and their counts for /metrics/slis.
class HealthChecks {
 public:
  explicit HealthChecks(std::function<Status()> sync_loop);

  // Takes `verbose`, and `exclude` any number of times.
  HttpResponse RunAll(const Query& query);
  HttpResponse RunOne(std::string_view name);
  void WriteMetrics(MetricsWriter& metrics) const;

 private:
  struct Check {
    std::string_view name;
    std::function<Status()> probe;
    uint64_t successes = 0;
    uint64_t errors = 0;

    Status Run();
  };

  std::array<Check, 3> checks_;
};

}  // namespace podloop
