#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <variant>

#include "base/broadcast.h"
#include "base/loop/task.h"
#include "base/result.h"

namespace podloop {

struct Watching {
  Subscription handle;
  std::function<bool(int number)> send_signal{};  // Valid for as long as the handle.
};
struct ProcessGone {};
// The process may well run: there are no pidfds, or the pid is of another namespace or a virtual machine.
struct WatchUnavailable {};
using ProcessWatch = std::variant<Watching, ProcessGone, WatchUnavailable>;

// Learns from the kernel when a container's process ends.
class ProcessWatcher {
 public:
  // Called from the loop at the exit, and once more if the kernel gives the exit code only later.
  using OnExit = std::function<void(std::optional<int> exit_code)>;

  virtual ~ProcessWatcher() = default;
  // `pid` is what the runtime gives for the container or sandbox `id`.
  virtual ProcessWatch Watch(int pid, std::string_view id, OnExit on_exit) = 0;
  // Kills whatever still runs in a container that the runtime says has exited, and waits for its end.
  virtual Task<Status> KillRemains(std::string id) = 0;
};

}  // namespace podloop
