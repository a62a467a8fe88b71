#pragma once

#include <functional>

#include "api/redaction.h"
#include "base/loop/loop.h"
#include "probes/prober.h"

namespace podloop {

struct CommandResult {
  int exit_code = 0;
  std::string output;  // Standard output, then standard error.
};

// What probes and hooks need of the container runtime.
struct ExecRunner {
  // A timeout of 0 means none. The runtime's own expiry gives kTimeout.
  std::function<Task<Result<CommandResult>>(PodPtr, ContainerId, std::vector<std::string> command, Seconds timeout)>
      run;
  // Whether the runtime answers another call that goes through this container's shim.
  std::function<Task<bool>(PodPtr, ContainerId)> answers;
  // Whether it answers one that concerns no container.
  std::function<Task<bool>()> is_up;
  // The container's environment. kUnimplemented if the runtime does not tell it.
  std::function<Task<Result<StringMap>>(PodPtr, ContainerId)> variables;
  // The text without the container's variables and Secrets.
  std::function<Task<std::string>(PodPtr, ContainerId, Redaction)> redact;
};

Task<ProbeOutcome> ProbeByExec(Loop& loop, const ExecRunner& runner, ProbeRequest request);
Task<Status> HookByExec(Loop& loop, const ExecRunner& runner, ProbeRequest request);

// What a container or the runtime has said in answer to `request`, made fit to show. All such text passes here.
Task<std::string> Shown(Loop& loop, const ExecRunner& runner, const ProbeRequest& request, std::string text);

}  // namespace podloop
