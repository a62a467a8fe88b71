#include "test/support/sim_loop.h"

namespace podloop {

void SimLoop::RunBlocking(Lane /*lane*/, std::function<void()> work, std::function<void()> done) {
  jobs_.Spawn(RunJob(std::move(work), std::move(done)));
}

Task<> SimLoop::RunJob(std::function<void()> work, std::function<void()> done) {
  co_await Sleep(*this, blocking_latency);
  work();
  done();
}

bool SimLoop::Step(TimePoint limit) {
  const auto due = NextDue();
  if (!due || *due > limit) return false;
  now_ = std::max(now_, *due);
  return FireNext();
}

void SimLoop::RunFor(Duration duration) {
  RunUntil([] { return false; }, duration);
}

bool SimLoop::RunUntil(const std::function<bool()>& holds, Duration limit) {
  const TimePoint deadline = now_ + limit;
  while (!holds()) {
    if (Step(deadline)) continue;
    now_ = deadline;
    return holds();
  }
  return true;
}

}  // namespace podloop
