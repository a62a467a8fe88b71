#pragma once

#include "api/settings.h"
#include "base/loop/async.h"

namespace podloop {

// The node's limits on pulls: how many run at a time, and how many begin in a second.
class PullQueue {
 public:
  PullQueue(Loop& loop, const ImageSettings& settings);

  Task<Semaphore::Permit> AwaitSlot() { return slots_.Acquire(); }
  bool TakeToken();

 private:
  Loop& loop_;
  int per_second_;
  int burst_;
  Semaphore slots_;
  double tokens_;
  TimePoint tokens_at_;
};

}  // namespace podloop
