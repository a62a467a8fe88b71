#pragma once

// When a probe runs and what its results add up to. Nothing here does I/O or reads a clock.

#include <map>

#include "api/container.h"
#include "api/observed.h"
#include "probes/prober.h"

namespace podloop {

enum class ProbeFinding { kPassed, kFailed, kNothing };

// A probe that gets no result, through no fault of the node's, takes a pod out of service but is no reason to kill it.
ProbeFinding FindingOf(const ProbeOutcome& outcome, ProbeKind kind);

struct Tally {
  Health verdict = Health::kUnknown;
  int passes = 0;      // In a row.
  int failures = 0;    // In a row, and only those that count.
  int unrunnable = 0;  // Runs that the probe itself has made impossible, since the last that had a result.
  bool operator==(const Tally&) const = default;
};

// An early try can bring good news, but its failure never counts.
[[nodiscard]] Tally Advance(Tally tally, ProbeFinding finding, bool early, const Probe& probe);
// Counts a liveness run towards IsUnrunnable().
[[nodiscard]] Tally NoteRunnability(Tally tally, const ProbeOutcome& outcome, const Probe& probe);
// Nothing vouches for a container whose liveness probe cannot be run, so it is not ready.
inline bool IsUnrunnable(const Tally& tally, const Probe& probe) { return tally.unrunnable >= probe.failure_threshold; }
// Liveness is over once it has failed, and startup with either verdict.
bool IsSettled(ProbeKind kind, Health verdict);

// The pause before the next early try of a probe that has been trying for `elapsed`. Nothing once it would reach the
// period.
std::optional<Duration> EarlyPause(const Probe& probe, Duration elapsed);
// When the next regular run is due, after one that began at `began`. Runs keep to `slot` plus whole periods, so the
// rate is exact; only a failure puts off the next run, so that two which count are never less than a period apart.
TimePoint NextRegularRun(TimePoint slot, Duration period, TimePoint began, ProbeFinding finding);

// Gives each probe a slot on a coarse grid. Probes that share a slot wake the agent once, and a crowded slot spills
// into later ones, so that many probes spread over their period.
class ProbeGrid {
 public:
  // The first slot from `earliest` on that has room, or else the emptiest of the next period.
  TimePoint Book(ProbeKind kind, const Probe& probe, TimePoint earliest);
  void Release(const Probe& probe, TimePoint slot);

 private:
  // By period, and by the offset within it.
  std::map<std::pair<Duration, Duration>, int> load_;
};

}  // namespace podloop
