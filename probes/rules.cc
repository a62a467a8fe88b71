#include "probes/rules.h"

#include <algorithm>
#include <limits>

namespace podloop {
namespace {

constexpr int kSlotRoom = 64;
// So that a server that takes one caller at a time is not called for liveness and readiness at once.
constexpr Duration kLivenessLag = 10ms;

bool IsExec(const Probe& probe) { return std::holds_alternative<ExecAction>(probe.handler); }

// The first probe after a pause finds the CPU's caches cold and costs several times as much as the next.
Duration GridStep(const Probe& probe) { return IsExec(probe) || probe.period < 4s ? Duration(250ms) : 1s; }

// An exec makes the runtime start processes, which costs a hundred times as much as a request.
int LoadOf(const Probe& probe) { return IsExec(probe) ? kSlotRoom / 2 : 1; }

std::pair<Duration, Duration> PlaceOf(const Probe& probe, TimePoint slot) {
  return {probe.period, slot.time_since_epoch() % probe.period};
}

// The first of `origin` plus whole steps that is not before `earliest`.
TimePoint RoundUp(TimePoint earliest, TimePoint origin, Duration step) {
  if (earliest <= origin) return origin;
  return origin + (earliest - origin + step - 1ns) / step * step;
}

}  // namespace

ProbeFinding FindingOf(const ProbeOutcome& outcome, ProbeKind kind) {
  using enum ProbeOutcome::Kind;
  if (outcome.kind == kSuccess || outcome.kind == kWarning) return ProbeFinding::kPassed;
  if (outcome.kind == kFailure) return ProbeFinding::kFailed;
  const bool concerns_container = outcome.kind == kUnanswered || outcome.blame != ProbeBlame::kNode;
  return concerns_container && kind == ProbeKind::kReadiness ? ProbeFinding::kFailed : ProbeFinding::kNothing;
}

Tally NoteRunnability(Tally tally, const ProbeOutcome& outcome, const Probe& probe) {
  using enum ProbeOutcome::Kind;
  if (outcome.kind == kUnanswered || (outcome.kind == kError && outcome.blame == ProbeBlame::kNode)) return tally;
  const bool ran = outcome.kind != kError || outcome.blame == ProbeBlame::kBody;
  tally.unrunnable = ran ? 0 : std::min(tally.unrunnable, probe.failure_threshold - 1) + 1;
  return tally;
}

Tally Advance(Tally tally, ProbeFinding finding, bool early, const Probe& probe) {
  if (finding == ProbeFinding::kPassed) {
    tally.failures = 0;
    if (tally.passes < probe.success_threshold) ++tally.passes;
    if (tally.passes >= probe.success_threshold) tally.verdict = Health::kPassing;
  } else if (finding == ProbeFinding::kFailed) {
    tally.passes = 0;
    if (!early && tally.failures < probe.failure_threshold) ++tally.failures;
    if (tally.failures >= probe.failure_threshold) tally.verdict = Health::kFailing;
  }
  return tally;
}

bool IsSettled(ProbeKind kind, Health verdict) {
  if (kind == ProbeKind::kStartup) return verdict != Health::kUnknown;
  return kind == ProbeKind::kLiveness && verdict == Health::kFailing;
}

std::optional<Duration> EarlyPause(const Probe& probe, Duration elapsed) {
  const Duration pause = IsExec(probe) ? std::max<Duration>(elapsed / 2, 25ms) : std::max<Duration>(elapsed / 4, 3ms);
  if (probe.success_threshold > 1 || pause >= probe.period) return std::nullopt;
  return pause;
}

TimePoint NextRegularRun(TimePoint slot, Duration period, TimePoint began, ProbeFinding finding) {
  return finding == ProbeFinding::kFailed ? began + period : RoundUp(began + period / 2, slot, period);
}

TimePoint ProbeGrid::Book(ProbeKind kind, const Probe& probe, TimePoint earliest) {
  const Duration step = GridStep(probe);
  const TimePoint first = RoundUp(earliest, TimePoint(kind == ProbeKind::kLiveness ? kLivenessLag : 0s), step);
  TimePoint best = first;
  int least = std::numeric_limits<int>::max();
  for (TimePoint slot = first; slot < first + probe.period && least >= kSlotRoom; slot += step) {
    const auto found = load_.find(PlaceOf(probe, slot));
    const int load = found == load_.end() ? 0 : found->second;
    if (load >= least) continue;
    least = load;
    best = slot;
  }
  load_[PlaceOf(probe, best)] += LoadOf(probe);
  return best;
}

void ProbeGrid::Release(const Probe& probe, TimePoint slot) {
  const auto found = load_.find(PlaceOf(probe, slot));
  if (found == load_.end()) return;
  found->second -= LoadOf(probe);
  if (found->second <= 0) load_.erase(found);
}

}  // namespace podloop
