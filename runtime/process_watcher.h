#pragma once

#include <functional>
#include <string_view>

#include "base/broadcast.h"

namespace podloop {

// Learns from the kernel when a container's process ends.
class ProcessWatcher {
 public:
  virtual ~ProcessWatcher() = default;
  // Calls `on_exit` once, from the loop, unless the handle is dropped first. Null if `pid` cannot be watched or is not
  // the process of the container or sandbox `id`.
  virtual Subscription Watch(int pid, std::string_view id, std::function<void()> on_exit) = 0;
};

}  // namespace podloop
