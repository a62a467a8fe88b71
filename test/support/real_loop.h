#pragma once

// For tests that need real sockets or threads. The limits only keep a broken test from hanging.

#include <stdexcept>

#include "base/loop/async.h"
#include "base/loop/uv_loop.h"

namespace podloop {

// False if `limit` passes first.
inline bool RunUntil(UvLoop& loop, const std::function<bool()>& holds, Duration limit = 30s) {
  const TimePoint deadline = loop.Now() + limit;
  Timer pause(loop, [&] { loop.Stop(); });
  while (!holds()) {
    if (loop.Now() > deadline) return false;
    pause.Start(1ms);
    loop.Run();
  }
  return true;
}

template <class T>
T Await(UvLoop& loop, Task<T> task, Duration limit = 60s) {
  Outcome<T> outcome;
  Condition ended(loop);
  TaskGroup group;
  group.Spawn(StoreOutcome(std::move(task), outcome, ended));
  if (!RunUntil(loop, [&] { return outcome.has_value(); }, limit)) throw std::runtime_error("the task did not end");
  if constexpr (!std::is_void_v<T>) return std::move(*outcome);
}

}  // namespace podloop
