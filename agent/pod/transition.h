#pragma once

#include "agent/pod/next.h"

namespace podloop {

// One call of Next in the making: the state that it changes and the effects that it collects. It keeps the rules on
// what may begin when.
class Transition {
 public:
  Transition(PodState& changing, const PodFacts& given) : state(changing), facts(given) {}

  PodState& state;
  const PodFacts& facts;

  void Begin(Job job);
  void Cancel(JobId id);
  void CancelIf(const std::function<bool(const Job&)>& unwanted);
  void Record(Event::Kind kind, std::string reason, std::string message, std::string container = "");
  // Backs off, and records an event unless it would repeat the last.
  void Fail(const Concern& concern, const Error& error);
  bool IsBlocked(const Concern& concern) const { return state.obstacles.Blocks(concern, facts.now); }
  // False until `time`, when it has the pod woken.
  bool HasCome(TimePoint time);

  // There is a new cause to stop something, which no earlier look can bear out.
  void NoteCauseToStop() { state.evidence.cause_to_stop_at = facts.now; }
  void TookLook(TimePoint began);
  // The three degrees of evidence. Where one is lacking, a look follows.
  // To start something: all that we have done has been seen.
  bool IsCurrent() const;
  // To call a stop complete: no change is under way either, and the look began after the cause.
  bool IsSettled();
  // To harm a process: that look is this very input.
  bool HasFreshLook();
  // For when a change of ours may never end.
  bool HasLookedSince(TimePoint time) { return Require(state.evidence.looked_at >= time); }

  // Whether a change or a stop may be sent now.
  bool MayCall();
  bool MayChange() { return state.FindJob<job::Change>() == nullptr && MayCall(); }

  Step Finish() &&;

 private:
  bool Require(bool evidence);
  void LookIfDue();

  std::vector<Effect> effects_;
  std::optional<TimePoint> wake_at_;
  bool just_looked_ = false;
  bool look_wanted_ = false;
  bool paced_ = false;
};

}  // namespace podloop
