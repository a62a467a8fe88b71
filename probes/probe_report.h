#pragma once

#include <vector>

#include "api/observed.h"
#include "probes/prober.h"

namespace podloop {

struct ProbeRun {
  WallTime at;
  Duration took{};
  ProbeOutcome::Kind kind = ProbeOutcome::Kind::kSuccess;
};

// One probe's state, for the debug endpoint.
struct ProbeReport {
  std::string container;
  ProbeKind kind = ProbeKind::kReadiness;
  Health health = Health::kUnknown;
  std::vector<ProbeRun> recent;  // Oldest first. Early tries that fail in a row share one entry.
  int counted_failures = 0;      // In a row, towards failureThreshold.
  int bad_runs = 0;              // In a row: failures and errors, early ones too.
  bool unrunnable = false;       // A liveness probe that cannot be run, which keeps its container unready.
  WallTime bad_since;
  ProbeOutcome last_bad;
  std::optional<TimePoint> next_run;  // Nothing while it runs, waits for the startup probe, or is done.
};

}  // namespace podloop
