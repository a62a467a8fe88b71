#include "runtime/pleg/pidfd_watcher.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "base/files.h"
#include "base/loop/async.h"
#include "base/text.h"

namespace podloop {
namespace {

// The kernel has the exit code from the moment that the parent, the container's shim, has collected it.
constexpr Duration kFirstCodeRetry = 2ms;
constexpr Duration kLastCodeRetry = 2s;
constexpr Duration kFirstKillRetry = 5ms;
constexpr Duration kLastKillRetry = 3s;
constexpr size_t kContainerIdLength = 64;

// Linux 6.15's struct pidfd_info, which older headers lack.
struct PidfdInfo {
  static constexpr uint64_t kExit = 1 << 3;
  uint64_t mask = kExit;
  std::array<uint32_t, 13> unused{};
  int32_t wait_status = 0;
};
constexpr unsigned long kPidfdGetInfo = _IOWR(0xFF, 11, PidfdInfo);

bool HasExited(int pidfd) {
  pollfd entry{.fd = pidfd, .events = POLLIN};
  return poll(&entry, 1, 0) > 0;
}

bool IsInContainer(int pid, std::string_view id) {
  const auto cgroups = ReadFile(fmt::format("/proc/{}/cgroup", pid));
  return cgroups && cgroups->find(id) != std::string::npos;
}

// The number of processes that were still alive.
Result<int> KillProcessesOf(const std::string& id) {
  const auto names = ListFolder("/proc");
  if (!names) return names.error();
  int alive = 0;
  for (const std::string& name : *names) {
    const std::optional<int> pid = ParseNumber<int>(name);
    if (!pid || !IsInContainer(*pid, id)) continue;
    // Checked again once it is held, since the pid may have been reused.
    const UniqueFd pidfd(static_cast<int>(syscall(SYS_pidfd_open, *pid, 0)));
    if (!pidfd && errno != ESRCH) return Error{fmt::format("cannot get hold of its process {}", *pid)};
    if (!pidfd || !IsInContainer(*pid, id) || HasExited(pidfd.get())) continue;
    syscall(SYS_pidfd_send_signal, pidfd.get(), SIGKILL, nullptr, 0);
    ++alive;
  }
  return alive;
}

class PidfdWatch : public std::enable_shared_from_this<PidfdWatch> {
 public:
  PidfdWatch(UvLoop& loop, UniqueFd pidfd, ProcessWatcher::OnExit on_exit)
      : pidfd_(std::move(pidfd)), on_exit_(std::move(on_exit)), retry_(loop, [this] { Report(); }) {}

  bool Start(UvLoop& loop) {
    auto started = FdWatch::Start(loop, pidfd_.get(), [this] { Report(); });
    if (started) poll_ = std::move(*started);
    return poll_.has_value();
  }

  bool SendSignal(int number) const { return syscall(SYS_pidfd_send_signal, pidfd_.get(), number, nullptr, 0) == 0; }

 private:
  void Report() {
    const auto alive = shared_from_this();  // The callback may drop this watch.
    const bool first = poll_.has_value();
    poll_.reset();
    PidfdInfo info;
    const bool offered = ioctl(pidfd_.get(), kPidfdGetInfo, &info) == 0;
    if (offered && (info.mask & PidfdInfo::kExit) != 0) {
      const int status = info.wait_status;
      return on_exit_(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
    }
    if (offered && pause_ < kLastCodeRetry) retry_.Start(std::exchange(pause_, 4 * pause_));
    if (first) on_exit_(std::nullopt);
  }

  UniqueFd pidfd_;
  std::optional<FdWatch> poll_;  // After the descriptor, so that it goes first.
  ProcessWatcher::OnExit on_exit_;
  Duration pause_ = kFirstCodeRetry;
  Timer retry_;
};

}  // namespace

ProcessWatch PidfdWatcher::Watch(int pid, std::string_view id, OnExit on_exit) {
  if (pid <= 0 || id.empty()) return WatchUnavailable();
  // Opened before the check: if the pid is reused in between, the check fails or the pidfd fires at once.
  UniqueFd pidfd(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
  const bool absent = !pidfd && errno == ESRCH;
  const bool verified = pidfd && IsInContainer(pid, id);
  shares_pids_ |= verified;
  if (!verified) {
    // A process that has ended and is not yet collected has left its cgroup. A pid that is absent may never have been
    // of this namespace.
    const bool gone = absent ? shares_pids_ : pidfd && HasExited(pidfd.get());
    return gone ? ProcessWatch(ProcessGone()) : WatchUnavailable();
  }
  auto watch = std::make_shared<PidfdWatch>(loop_, std::move(pidfd), std::move(on_exit));
  if (!watch->Start(loop_)) return WatchUnavailable();
  return Watching{watch, [process = watch.get()](int number) { return process->SendSignal(number); }};
}

Task<Status> PidfdWatcher::KillRemains(std::string id) {
  // Anything shorter could be part of another cgroup's name.
  if (id.size() < kContainerIdLength) co_return {};
  for (Duration pause = kFirstKillRetry; pause < kLastKillRetry; pause *= 2) {
    const Result<int> alive = co_await Offload(loop_, [id] { return KillProcessesOf(id); });
    if (!alive) co_return alive.error();
    if (*alive == 0) co_return {};
    co_await Sleep(loop_, pause);
  }
  co_return Error{"its processes have been killed and do not end"};
}

}  // namespace podloop
