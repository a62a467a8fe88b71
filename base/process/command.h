#pragma once

#include <string>
#include <vector>

#include "base/loop/task.h"
#include "base/loop/uv_loop.h"
#include "base/result.h"

namespace podloop {

struct Command {
  std::vector<std::string> arguments;    // The first is the program, which is looked up on this process's PATH.
  std::vector<std::string> environment;  // NAME=value, on top of this process's own.
  std::string input;
  Duration timeout = 30s;
  size_t max_output_bytes = 1 << 20;  // For each captured stream.
  bool capture_errors = false;        // Otherwise its standard error is this process's.
  // Nothing kills it: not the timeout, a cancelled task or the end of this process, so it must bound its own time and
  // output. Its streams are files in memory, so that its input is whole and its writes succeed whatever becomes of us.
  bool outlives_owner = false;
};

struct CommandExit {
  int status = 0;
  int signal = 0;  // The one that ended it, if any.
  std::string output;
  std::string errors;

  bool Succeeded() const { return status == 0 && signal == 0; }
};

// "it exited with status 3"
std::string Describe(const CommandExit& exit);

// Runs the command in a session of its own. Fails if it cannot start, prints too much (kInvalid) or outlasts its
// timeout (kTimeout). Then, and when the task is cancelled, a command that still runs is killed with its process group,
// unless it outlives its owner. Either way it is reaped.
Task<Result<CommandExit>> RunCommand(UvLoop& loop, Command command);

}  // namespace podloop
