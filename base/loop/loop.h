#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>

#include "base/time.h"

namespace podloop {

class Timer;

// Where blocking work runs. Checkpoints have a thread to themselves, so a dead mount cannot hold them up.
enum class Lane { kDisk, kCheckpoint };

// The one thread that owns all state, and the source of time and chance. UvLoop is the real one; tests simulate it.
class Loop {
 public:
  Loop() = default;
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  virtual ~Loop() = default;

  virtual TimePoint Now() const = 0;
  virtual WallTime WallNow() const = 0;
  // For jitter and file names, never for keys.
  virtual uint64_t Random() = 0;
  // Runs `work` on another thread and then `done` on the loop. Coroutines use Offload().
  virtual void RunBlocking(Lane lane, std::function<void()> work, std::function<void()> done) = 0;

  // A random duration in [0, limit).
  Duration Jitter(Duration limit) { return limit > 0s ? Duration(Random() % limit.count()) : 0s; }

 protected:
  std::optional<TimePoint> NextDue() const;
  // Fires the earliest timer if it is due. Timers due at one instant fire in the order they were started.
  bool FireNext();

 private:
  friend class Timer;
  std::multimap<TimePoint, Timer*> timers_;
};

// Destroying a Timer cancels it, even from inside its own callback.
class Timer {
 public:
  Timer(Loop& loop, std::function<void()> on_fire) : loop_(loop), on_fire_(std::move(on_fire)) {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() { Stop(); }

  void Start(Duration delay) { StartAt(loop_.Now() + delay); }
  void StartAt(TimePoint due);
  // Ahead of the timers that are due already, so that one event is seen through before the rest of its batch begins.
  void StartFirst() { StartAt(TimePoint()); }
  // Leaves an earlier start in place.
  void StartNoLaterThan(TimePoint due);
  void Stop();
  std::optional<TimePoint> due() const { return entry_ ? std::optional((*entry_)->first) : std::nullopt; }

 private:
  friend class Loop;
  Loop& loop_;
  std::function<void()> on_fire_;
  std::optional<std::multimap<TimePoint, Timer*>::iterator> entry_;
};

}  // namespace podloop
