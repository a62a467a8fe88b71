#pragma once

#include <random>
#include <stdexcept>

#include "base/loop/async.h"

namespace podloop {

// A loop whose clock jumps to the next timer. One seed gives one order of events.
class SimLoop final : public Loop {
 public:
  explicit SimLoop(uint64_t seed = 1) : random_(seed) {}

  TimePoint Now() const override { return now_; }
  WallTime WallNow() const override { return WallTime(now_.time_since_epoch() + wall_offset_); }
  uint64_t Random() override { return random_(); }
  // The work runs on this thread, after `blocking_latency`.
  void RunBlocking(Lane lane, std::function<void()> work, std::function<void()> done) override;

  // Fires one timer, if any is due by `limit`.
  bool Step(TimePoint limit);
  void RunFor(Duration duration);
  // False if `limit` passes first.
  bool RunUntil(const std::function<bool()>& holds, Duration limit = 1h);
  template <class T>
  T Await(Task<T> task) {
    Outcome<T> outcome;
    Condition ended(*this);
    TaskGroup group;
    group.Spawn(StoreOutcome(std::move(task), outcome, ended));
    if (!RunUntil([&] { return outcome.has_value(); })) throw std::runtime_error("the task did not end in an hour");
    if constexpr (!std::is_void_v<T>) return std::move(*outcome);
  }

  void StepWallClock(Duration step) { wall_offset_ += step; }
  // What the death of a process does to its threads.
  void DropBlockingWork() { jobs_.Cancel(); }

  Duration blocking_latency = 1ms;

 private:
  Task<> RunJob(std::function<void()> work, std::function<void()> done);

  TimePoint now_{1000s};
  Duration wall_offset_ = 1'767'225'600s - 1000s;  // Starts at 2026-01-01T00:00:00Z.
  std::mt19937_64 random_;
  TaskGroup jobs_;
};

}  // namespace podloop
