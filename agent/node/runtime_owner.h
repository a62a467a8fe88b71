#pragma once

#include <string>

#include "base/loop/loop.h"
#include "runtime/runtime.h"

namespace podloop {

// The root folder of the agent that made the runtime's pods, if that is not `root`. Otherwise empty.
// A container's hosts file and termination log lie in its pod's folder, whichever agent or release made it, and the
// runtime remembers their paths across a reboot. Pods whose folders are under `root`, or nowhere, are no other's.
Task<Result<std::string>> OtherOwnerOfPods(Loop& loop, Runtime& runtime, std::string root);

}  // namespace podloop
