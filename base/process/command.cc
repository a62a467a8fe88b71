#include "base/process/command.h"

#include <fmt/core.h>

#include "base/process/child.h"

namespace podloop {

std::string Describe(const CommandExit& exit) {
  return exit.signal != 0 ? fmt::format("it was ended by signal {}", exit.signal)
                          : fmt::format("it exited with status {}", exit.status);
}

Task<Result<CommandExit>> RunCommand(UvLoop& loop, Command command) {
  const TimePoint deadline = loop.Now() + command.timeout;
  const Result<Child::Owner> started = Child::Start(loop, command);
  if (!started) co_return started.error();
  Child& child = **started;
  for (bool in_time = true; in_time && !child.overflowed() && (child.running() || child.printing());) {
    in_time = co_await child.changed().WaitUntil(deadline);
  }
  if (child.overflowed()) {
    co_return Error{fmt::format("it printed more than {} bytes", command.max_output_bytes), Code::kInvalid};
  }
  if (child.running()) co_return Error{"it did not end in " + FormatDuration(command.timeout), Code::kTimeout};
  // Its output may still be open, in a daemon that it left behind.
  co_return child.TakeExit();
}

}  // namespace podloop
