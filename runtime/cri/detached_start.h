#pragma once

// StartContainer from a process of its own: this program, run again. It outlasts the agent, so the runtime never
// sees the caller go.

#include <span>

#include "api/ids.h"
#include "base/loop/async.h"
#include "base/loop/uv_loop.h"
#include "base/result.h"

namespace podloop {

class DetachedStarts {
 public:
  DetachedStarts(UvLoop& loop, std::string endpoint);
  Task<Status> Start(ContainerId id);

 private:
  UvLoop& loop_;
  std::string endpoint_;
  Semaphore turns_;
};

// For the top of main(). If this process is such a caller, makes the call and gives the exit code.
std::optional<int> RunAsDetachedCaller(std::span<char* const> arguments);

}  // namespace podloop
