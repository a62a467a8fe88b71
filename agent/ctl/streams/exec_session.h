#pragma once

// One command's streams, by the protocol v4.channel.k8s.io.

#include <optional>
#include <string>

#include "agent/ctl/streams/interrupts.h"
#include "base/result.h"
#include "base/time.h"

namespace podloop::ctl {

// Where output goes: to a descriptor, or else its beginning to a text.
struct Sink {
  int fd = -1;
  std::string* text = nullptr;
};

// The descriptors may block, and are left as they are: other programs share them.
struct ExecPlumbing {
  int input = -1;
  Sink output;
  Sink errors;
  bool tty = false;
  std::optional<Duration> timeout;
  bool must_keep_input = false;  // The command is not run where the runtime might cut its input short.
};

// The command's exit code, from the Status object that the server ends with.
Result<int> ExitCodeOfStatus(std::string_view status);

// Gives an exit code only if the server has reported one and all output has been delivered. Otherwise it closes its
// side of `socket`, which does not block, and waits for the agent to end the command. `unread` came with the 101.
Result<int> RunExecSession(int socket, std::string_view unread, const ExecPlumbing& plumbing, Interrupts& interrupts);

}  // namespace podloop::ctl
