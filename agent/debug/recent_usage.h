#pragma once

#include "agent/stats/stats.h"
#include "base/loop/async.h"

namespace podloop::debug {

// CPU and memory for the debug address. A reading has the runtime look at every container, and any local user may ask
// for one, so all who ask within a few seconds get the same.
class RecentUsage {
 public:
  static constexpr Duration kKept = 5s;

  RecentUsage(Loop& loop, Stats& stats) : stats_(stats), taken_(loop), expiry_(loop, [this] { reading_.reset(); }) {}

  Task<Result<NodeUsage>> Get();

 private:
  Task<> Take();

  Stats& stats_;
  std::optional<Result<NodeUsage>> reading_;
  Condition taken_;
  Timer expiry_;
  TaskGroup taking_;  // Not the asker's, so that hanging up and asking again begins no second reading.
};

}  // namespace podloop::debug
