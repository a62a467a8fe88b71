#pragma once

#include "base/loop/uv_loop.h"
#include "runtime/pleg/process_watcher.h"

namespace podloop {

// Watches processes through pidfds, one descriptor each. A pid counts only if its cgroup has the id in its path: it
// may have been reused, or come from another pid namespace or a virtual machine.
class PidfdWatcher final : public ProcessWatcher {
 public:
  explicit PidfdWatcher(UvLoop& loop) : loop_(loop) {}
  ProcessWatch Watch(int pid, std::string_view id, OnExit on_exit) override;
  Task<Status> KillRemains(std::string id) override;

 private:
  UvLoop& loop_;
  bool shares_pids_ = false;  // A pid from the runtime has led to its container here.
};

}  // namespace podloop
