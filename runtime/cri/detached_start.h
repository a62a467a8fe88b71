#pragma once

// StartContainer from a process of its own: this program, run again. It outlasts the agent, so the runtime never
// sees the caller go.

#include <span>

#include "api/ids.h"
#include "base/loop/task.h"
#include "base/loop/uv_loop.h"
#include "base/result.h"

namespace podloop {

Task<Status> StartDetached(UvLoop& loop, std::string endpoint, ContainerId id);

// For the top of main(). If this process is such a caller, makes the call and gives the exit code.
std::optional<int> RunAsDetachedCaller(std::span<char* const> arguments);

}  // namespace podloop
