#pragma once

#include "base/broadcast.h"
#include "base/loop/async.h"
#include "runtime/runtime.h"
#include "runtime/runtime_health.h"

namespace podloop {

// Asks the runtime how it is: at once, then seldom while all is well and often while it or its network is not ready.
class RuntimeMonitor {
 public:
  RuntimeMonitor(Loop& loop, Runtime& runtime);

  const RuntimeHealth& health() const { return health_; }
  // For whoever has seen a call fail. Many requests cause one check.
  void CheckSoon();
  // Called when the version, a condition or the problem has changed.
  [[nodiscard]] Subscription OnChange(std::function<void()> listener) {
    return changed_.Subscribe(std::move(listener));
  }

 private:
  Task<> Run();
  Task<RuntimeHealth> Ask();
  RuntimeHealth Unusable(const std::string& cause) const;
  void Publish(RuntimeHealth health);

  Loop& loop_;
  Runtime& runtime_;
  RuntimeHealth health_;
  bool wanted_ = false;
  Condition asked_;
  Broadcast<> changed_;
  TaskGroup tasks_;
};

}  // namespace podloop
