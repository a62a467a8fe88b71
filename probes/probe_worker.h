#pragma once

#include <functional>

#include "api/event.h"
#include "base/loop/async.h"
#include "base/metrics.h"
#include "probes/probe_report.h"
#include "probes/rules.h"

namespace podloop {

// What all workers share.
struct ProbeServices {
  Loop& loop;
  Prober& prober;
  Recorder& recorder;
  std::function<void(ProbeResult)> on_result;
  Semaphore exec_turns;
  ProbeGrid grid{};
};

// A container's runs of one kind of probe, over all its instances. Early tries that fail are left out.
struct ProbeCounts {
  uint64_t successful = 0;
  uint64_t failed = 0;
  uint64_t unknown = 0;
  Histogram durations;
};

// The running instance that a worker probes.
struct ProbeSubject {
  PodPtr pod;
  const Container* container = nullptr;  // In `pod`.
  ContainerId id;
  std::string pod_ip;
  TimePoint running_since;
};

const std::optional<Probe>& ProbeOf(const Container& container, ProbeKind kind);

// One probe of one instance. Between runs it is a timer and a few numbers.
class ProbeWorker {
 public:
  // `on_change` is called after a change of verdict() or unrunnable(), and may destroy the worker.
  ProbeWorker(ProbeServices& services, const ProbeSubject& subject, ProbeKind kind, Health verdict, ProbeCounts& counts,
              std::function<void(ProbeKind affected)> on_change);
  ~ProbeWorker() { Stop(); }

  // Probes from the end of the initial delay on, but not before `not_before`.
  void Start(TimePoint not_before);
  // For good. The verdict stays.
  void Stop();

  Health verdict() const { return tally_.verdict; }
  bool unrunnable() const { return IsUnrunnable(tally_, spec()); }
  ProbeReport Report() const;

 private:
  struct Run {
    TimePoint began;
    Duration took{};
    bool early = false;
    ProbeOutcome outcome;
  };

  const Probe& spec() const { return *ProbeOf(*subject_.container, kind_); }
  void OnTimer();
  Task<> Perform();
  void Conclude(Run run);
  void Schedule(const Run& run, ProbeFinding finding);
  void Remember(const Run& run);
  void Announce(ProbeKind affected, std::string_view state, const Run& run);
  std::optional<Event> EventOf(const Run& run) const;

  ProbeServices& services_;
  const ProbeSubject& subject_;
  ProbeKind kind_;
  ProbeCounts& counts_;
  std::function<void(ProbeKind)> on_change_;

  Tally tally_;
  bool stopped_ = false;
  std::optional<TimePoint> slot_;
  TimePoint regular_due_;
  std::optional<TimePoint> trying_since_;  // Until the first success.
  std::optional<Run> ended_;
  std::vector<std::string> expanded_command_;

  std::vector<ProbeRun> recent_;
  bool last_was_early_miss_ = false;
  int bad_runs_ = 0;
  WallTime bad_since_;
  ProbeOutcome last_bad_;

  Timer timer_;
  TaskGroup running_;
};

}  // namespace podloop
