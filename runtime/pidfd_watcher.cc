#include "runtime/pidfd_watcher.h"

#include <fmt/core.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/files.h"

namespace podloop {
namespace {

struct ExitWatch {
  UniqueFd pidfd;
  std::optional<FdWatch> poll;  // After the descriptor, so that it goes first.
  std::function<void()> on_exit;

  void Fire() {
    poll.reset();
    pidfd = UniqueFd();
    // The callback may drop this watch.
    std::exchange(on_exit, nullptr)();
  }
};

}  // namespace

Subscription PidfdWatcher::Watch(int pid, std::string_view id, std::function<void()> on_exit) {
  if (pid <= 0 || id.empty()) return nullptr;
  // Opened before the check: if the pid is reused in between, the check fails or the pidfd fires at once.
  UniqueFd pidfd(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
  if (!pidfd) return nullptr;
  const auto cgroups = ReadFile(fmt::format("/proc/{}/cgroup", pid));
  if (!cgroups || cgroups->find(id) == std::string::npos) return nullptr;

  auto watch = std::make_shared<ExitWatch>(ExitWatch{std::move(pidfd), {}, std::move(on_exit)});
  auto poll = FdWatch::Start(loop_, watch->pidfd.get(), [self = watch.get()] { self->Fire(); });
  if (!poll) return nullptr;
  watch->poll = std::move(*poll);
  return watch;
}

}  // namespace podloop
