#pragma once

#include <functional>
#include <memory>

#include "api/settings.h"
#include "base/loop/task.h"
#include "base/loop/uv_loop.h"

namespace podloop {

// Every part of the agent, wired together. It holds no logic of its own.
class Agent {
 public:
  // Whether a new connection to the runtime may be used.
  using RuntimeCheck = std::function<Task<Status>(int socket)>;

  Agent(UvLoop& loop, const Settings& settings, NodeFacts node, RuntimeCheck check_runtime);
  ~Agent();

  // Fails if a port is taken or the cluster's credentials cannot be read. Work begins when the loop runs.
  Status Start();
  // Waits for the checkpoints. Pods are left as they are.
  Task<> Stop();

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace podloop
