#include "base/loop/loop.h"

namespace podloop {

std::optional<TimePoint> Loop::NextDue() const {
  return timers_.empty() ? std::nullopt : std::optional(timers_.begin()->first);
}

bool Loop::FireNext() {
  if (timers_.empty() || timers_.begin()->first > Now()) return false;
  Timer& timer = *timers_.begin()->second;
  timer.Stop();
  const std::function<void()> on_fire = timer.on_fire_;  // The callback may destroy its timer.
  on_fire();
  return true;
}

void Timer::StartAt(TimePoint due) {
  Stop();
  entry_ = loop_.timers_.emplace(due, this);
}

void Timer::StartNoLaterThan(TimePoint due) {
  if (!entry_ || due < (*entry_)->first) StartAt(due);
}

void Timer::Stop() {
  if (entry_) loop_.timers_.erase(*entry_);
  entry_.reset();
}

}  // namespace podloop
