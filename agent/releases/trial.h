#pragma once

#include "agent/loop/interfaces/pod_directory.h"
#include "agent/releases/ledger.h"

namespace podloop {

// Judges one run of the ledger's running revision: whether it has been Ready, and whether its time is up.
// No I/O and no clock.
class Trial {
 public:
  enum class Outcome { kNone, kPassed, kLost };
  struct Finding {
    bool ledger_changed = false;
    bool steady = false;  // It is Ready, and not merely on its way to a crash.
    Outcome outcome = Outcome::kNone;
    TimePoint next_look = TimePoint::max();  // Unless the status changes sooner.
  };

  // The first call starts the clock.
  Finding Observe(Ledger& ledger, const Pod& pod, const PodView& view, TimePoint now, WallTime wall_now);
  // The pod is stopped on request, and has its whole time again once it is started. True if the ledger has changed.
  bool Suspend(Ledger& ledger, const Pod& pod);
  bool HasBegun() const { return begun_; }
  // Nothing if the revision is not on trial.
  std::optional<Duration> TimeLeft(const Ledger& ledger, TimePoint now) const;

 private:
  void NoteReady(Ledger& ledger, const PodView& view, bool steady, WallTime wall_now, Finding& finding);
  void CountDown(Ledger& ledger, Duration whole, TimePoint now, Finding& finding);

  bool begun_ = false;
  std::optional<TimePoint> ready_since_;
  bool unproven_ = false;  // The revision is marked Ready, but has not been so for long enough.
  TimePoint slice_end_;
};

// Whether a pod that is stopped in this state is a server, which may be started again though its policy is not Always.
bool IsServing(const Pod& pod, const PodStatus& status);
// A revert never starts a job, whose work may have been done.
bool MayRevertTo(const Revision& revision, const Pod& pod);

// In a few words, such as "container app exited with code 1".
std::string WhyNotReady(const PodStatus& status);

}  // namespace podloop
