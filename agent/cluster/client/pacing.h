#pragma once

#include <algorithm>
#include <string>
#include <utility>

#include "base/loop/loop.h"
#include "base/rate_limit.h"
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

}  // namespace podloop
