#pragma once

#include <memory>

#include "api/pod.h"
#include "api/settings.h"
#include "base/loop/uv_loop.h"
#include "runtime/runtime.h"

namespace podloop {

// Rotates the logs of running containers by the kubelet's rules. The kernel says which logs were written to, so quiet
// containers cost nothing and a fast writer is caught within a second.
class LogRotator {
 public:
  LogRotator(UvLoop& loop, Runtime& runtime, const PathSettings& paths, const LogSettings& settings);
  ~LogRotator();

  // Call it on each change of a pod's status; it is cheap when the same containers run.
  void Track(const Pod& pod, const PodStatus& status);
  void Forget(const PodUid& uid);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace podloop
