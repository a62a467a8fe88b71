#pragma once

#include <algorithm>

#include "base/time.h"

namespace podloop {

// A token bucket that holds `burst` tokens and gains one each `interval`.
class RateLimit {
 public:
  RateLimit(Duration interval, int burst) : interval_(interval), depth_(interval * std::max(burst, 1)) {}
  // 0 means no limit.
  static RateLimit PerSecond(int rate, int burst) { return {rate > 0 ? Duration(1s) / rate : 0s, burst}; }

  // Takes a token, and returns how long to wait before using it.
  Duration Reserve(TimePoint now) {
    const Duration wait = WaitAt(now);
    full_at_ = std::max(full_at_, now) + interval_;
    return wait;
  }
  bool TryTake(TimePoint now) { return WaitAt(now) == 0s && Reserve(now) == 0s; }

 private:
  Duration WaitAt(TimePoint now) const {
    return std::max(std::max(full_at_, now) + interval_ - depth_ - now, Duration());
  }

  Duration interval_;
  Duration depth_;
  TimePoint full_at_;
};

}  // namespace podloop
