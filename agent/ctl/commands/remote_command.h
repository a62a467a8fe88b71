#pragma once

#include "agent/ctl/client/client.h"
#include "agent/ctl/client/pod_address.h"
#include "agent/ctl/streams/exec_session.h"

namespace podloop::ctl {

// Runs commands in one container, with their streams. While it lives, a signal ends the command before the program.
class RemoteCommands {
 public:
  RemoteCommands(Client& client, PodAddress pod, std::string container)
      : client_(client), pod_(std::move(pod)), container_(std::move(container)) {}

  // Gives the exit code. kUnimplemented, before anything has run, if the agent cannot keep the timeout or is too old.
  Result<int> Run(const std::vector<std::string>& command, const ExecPlumbing& plumbing);

 private:
  Client& client_;
  PodAddress pod_;
  std::string container_;
  Interrupts interrupts_;
};

}  // namespace podloop::ctl
