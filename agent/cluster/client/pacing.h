#pragma once

#include <algorithm>
#include <string>
#include <utility>

#include "base/loop/loop.h"
#include "base/result.h"

namespace podloop {

// Doubling delays. Each is lengthened at random by up to a half, so that a cluster's nodes do not retry in step.
class RetryDelay {
 public:
  RetryDelay(Duration first, Duration longest) : first_(first), longest_(longest) {}

  Duration Next(Loop& loop) {
    last_ = std::clamp(last_ * 2, first_, longest_);
    return last_ + loop.Jitter(last_ / 2);
  }
  void Reset() { last_ = 0s; }

 private:
  Duration first_;
  Duration longest_;
  Duration last_{};
};

// Lets a failure that repeats be logged once.
class LastFailure {
 public:
  bool IsNews(const Error& error) { return std::exchange(message_, error.message) != error.message; }
  void Clear() { message_.clear(); }

 private:
  std::string message_;
};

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
