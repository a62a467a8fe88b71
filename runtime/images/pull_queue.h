#pragma once

#include "api/settings.h"
#include "base/loop/async.h"
#include "base/rate_limit.h"

namespace podloop {

// The node's limits on pulls: how many run at a time, and how many begin in a second.
class PullQueue {
 public:
  PullQueue(Loop& loop, const ImageSettings& settings);

  Task<Semaphore::Permit> AwaitSlot() { return slots_.Acquire(); }
  bool TakeToken() { return rate_.TryTake(loop_.Now()); }

 private:
  Loop& loop_;
  Semaphore slots_;
  RateLimit rate_;
};

}  // namespace podloop
