#pragma once

#include <functional>

#include "base/loop/loop.h"
#include "probes/prober.h"

namespace podloop {

struct CommandResult {
  int exit_code = 0;
  std::string output;  // Standard output, then standard error.
};

// What exec probes and hooks need of the container runtime.
struct ExecRunner {
  // A timeout of 0 means none. The runtime's own expiry gives kTimeout.
  std::function<Task<Result<CommandResult>>(PodUid, ContainerId, std::vector<std::string> command, Seconds timeout)>
      run;
  // Whether the runtime answers another call that goes through this container's shim.
  std::function<Task<bool>(PodUid, ContainerId)> answers;
};

Task<ProbeOutcome> ProbeByExec(Loop& loop, const ExecRunner& runner, ProbeRequest request);
Task<Status> HookByExec(const ExecRunner& runner, ProbeRequest request);

}  // namespace podloop
