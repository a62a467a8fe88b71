#pragma once

#include <functional>
#include <memory>

#include "agent/node/runtime_lock.h"
#include "agent/node/runtime_peer.h"
#include "api/settings.h"
#include "base/loop/async.h"
#include "runtime/runtime.h"

namespace podloop {

// Lets the agent use a runtime only if no other agent has it, and if it sees the agent's mounts. Each connection is
// checked before its first call, since the runtime may have been down at start-up, or may have restarted.
class RuntimeGuard {
 public:
  struct Hooks {
    std::function<std::unique_ptr<Runtime>()> open_unguarded;
    std::function<void(Error)> give_up;
    std::function<void()> start_over;  // Only a new process can change its mount namespace.
  };

  RuntimeGuard(Loop& loop, const Settings& settings, std::string socket_path, Hooks hooks);

  // What can be told at start-up, with the runtime's `peer` if it is up. Blocks.
  Status Begin(const std::optional<RuntimePeer>& peer);
  // `told` is what PeerOf says of a new connection.
  Task<Status> Check(RuntimePeer told);

 private:
  Task<Status> CheckMounts(pid_t runtime);
  Task<Status> CheckOwner(std::string socket_path);

  Loop& loop_;
  const Settings& settings_;
  std::string root_;
  std::string socket_path_;
  Hooks hooks_;
  std::shared_ptr<RuntimeLock> lock_;  // Shared with jobs, which may outlive this.
  bool is_owner_ = false;
  Semaphore one_at_a_time_;
};

}  // namespace podloop
