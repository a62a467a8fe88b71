#pragma once

#include <list>

#include "base/broadcast.h"
#include "base/loop/async.h"

namespace podloop {

// Lets so many tasks through at a time, in the order they came. Unlike a semaphore it cannot be held shut: when no pass
// has come back for `patience`, those that are out no longer count. It must outlive its waiters, but not its passes.
class Turnstile {
 public:
  using Pass = Subscription;

  Turnstile(Loop& loop, size_t width, Duration patience);
  Task<Pass> Enter();

 private:
  struct Waiter;
  Pass Issue();
  void Admit();

  Loop& loop_;
  size_t width_;
  Duration patience_;
  std::shared_ptr<size_t> out_ = std::make_shared<size_t>();  // Replaced when the passes are written off.
  std::list<Waiter*> waiters_;
  Timer write_off_;
};

}  // namespace podloop
