#pragma once

#include <string>

#include "base/loop/loop.h"
#include "runtime/runtime.h"

namespace podloop {

// Gives a standalone node's podCIDR to the runtime, which can make its network configuration from it. In a cluster
// the range comes from the Node object instead.
class PodCidrSetter {
 public:
  PodCidrSetter(Loop& loop, Runtime& runtime, const Settings& settings);

 private:
  TaskGroup tasks_;
};

}  // namespace podloop
