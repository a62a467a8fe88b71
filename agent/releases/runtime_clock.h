#pragma once

#include "agent/releases/parts.h"

namespace podloop {

// The clock of trials. While it is watched, it stands still whenever the runtime is down or does not answer.
class RuntimeClock {
 public:
  RuntimeClock(Loop& loop, const ReleaseHost& host) : loop_(loop), host_(host) {}

  // The runtime is asked twice a second for as long as any such handle lasts, and otherwise never.
  [[nodiscard]] Subscription Watch();
  TimePoint Now() const { return std::min(loop_.Now(), trusted_until_) - stood_; }
  // When, by the loop's clock, to look whether this one has reached `time`.
  TimePoint LookAt(TimePoint time) const;

 private:
  Task<> AskForever();
  void TrustUntil(TimePoint time);

  Loop& loop_;
  const ReleaseHost& host_;
  std::weak_ptr<void> watchers_;
  TimePoint trusted_until_ = TimePoint::max();
  Duration stood_{};
  TaskGroup tasks_;
};

}  // namespace podloop
