#pragma once

// containerd 2 does not tell its sandbox image over CRI, so its own program is asked for the configuration.

#include <string>
#include <string_view>

#include "base/loop/task.h"
#include "base/loop/uv_loop.h"
#include "base/result.h"

namespace podloop::ctl {

// Of the containerd at the other end of the connected `socket`.
Task<Result<std::string>> DumpedSandboxImage(UvLoop& loop, int socket);

// The file that a daemon's /proc/PID/cmdline names; empty for the default one.
std::string ConfigFileIn(std::string_view cmdline);
// In what `containerd config dump` prints; empty if it has none.
std::string SandboxImageIn(std::string_view dump);

}  // namespace podloop::ctl
