#include "runtime/logs/log_rotator.h"

#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "api/observed.h"
#include "base/file_notices.h"
#include "base/files.h"
#include "base/log.h"
#include "base/loop/async.h"
#include "runtime/logs/log_files.h"
#include "runtime/logs/log_paths.h"

namespace podloop {
namespace {

// Writes are gathered for this long, which bounds both the overshoot and the cost of busy logs.
constexpr Duration kGatherTime = 500ms;
constexpr Duration kReopenLimit = 10s;

struct LogReading {
  int watch = -1;
  bool missing = false;
  int64_t size = 0;
};

// The watch is set before the size is read, so no write goes unseen. It reports once: a fast writer costs one event.
LogReading WatchAndMeasure(int inotify, const std::string& path) {
  LogReading reading;
  reading.watch = inotify_add_watch(inotify, path.c_str(), IN_MODIFY | IN_ATTRIB | IN_MOVE_SELF | IN_ONESHOT);
  struct stat file{};
  reading.missing = stat(path.c_str(), &file) != 0 && errno == ENOENT;
  reading.size = file.st_size;
  return reading;
}

std::map<ContainerId, const ContainerStatus*> RunningContainers(const PodStatus& status) {
  std::map<ContainerId, const ContainerStatus*> running;
  for (const auto* list : {&status.init_containers, &status.containers, &status.ephemeral_containers}) {
    for (const ContainerStatus& container : *list) {
      if (std::holds_alternative<Running>(container.state)) running.emplace(BareId(container.container_id), &container);
    }
  }
  return running;
}

}  // namespace

class LogRotator::State {
 public:
  State(UvLoop& loop, Runtime& runtime, PathSettings paths, const LogSettings& settings)
      : loop_(loop), runtime_(runtime), paths_(std::move(paths)), settings_(settings), has_work_(loop) {
    tasks_.Spawn(CheckForEver());
  }

  void Track(const Pod& pod, const PodStatus& status) {
    if (settings_.max_size_bytes <= 0) return;  // Rotation is off.
    auto running = RunningContainers(status);
    std::vector<LogPtr>& logs = logs_[pod.uid];
    std::erase_if(logs, [&](const LogPtr& log) {
      const bool ended = running.erase(log->container) == 0;
      if (ended) Retire(*log);
      return ended;
    });
    for (const auto& [id, container] : running) {
      logs.push_back(std::make_shared<Log>(id, LogFile(paths_, pod, container->name, container->restart_count)));
      CheckAt(logs.back(), loop_.Now());
    }
  }

  void Forget(const PodUid& uid) {
    if (const auto pod = logs_.extract(uid)) {
      for (const LogPtr& log : pod.mapped()) Retire(*log);
    }
  }

 private:
  // At any moment a log is watched, or due, or being checked or rotated.
  struct Log {
    Log(ContainerId id, std::string file) : container(std::move(id)), path(std::move(file)) {}
    ContainerId container;
    std::string path;
    int watch = -1;
    bool retired = false;
    Duration pause{};  // Before the next check; it grows while there is no log, or none that can be rotated.
  };
  using LogPtr = std::shared_ptr<Log>;

  void Retire(Log& log) {
    log.retired = true;
    if (watched_.erase(log.watch) > 0) inotify_rm_watch(inotify_->get(), log.watch);
  }

  void CheckAt(LogPtr log, TimePoint when) {
    due_.emplace(when, std::move(log));
    has_work_.Notify();
  }

  Task<> CheckForEver() {
    while (true) {
      co_await WaitForWork();
      co_await Sleep(loop_, kGatherTime);
      TakeEvents();
      std::vector<LogPtr> logs;
      while (!due_.empty() && due_.begin()->first <= loop_.Now()) {
        LogPtr log = std::move(due_.extract(due_.begin()).mapped());
        if (!log->retired) logs.push_back(std::move(log));
      }
      if (!logs.empty()) co_await Check(std::move(logs));
    }
  }

  Task<> WaitForWork() {
    bool written = false;
    const auto watch = FdWatch::Start(loop_, inotify_->get(), [this, &written] {
      written = true;
      has_work_.Notify();
    });
    while (!written && (due_.empty() || due_.begin()->first > loop_.Now())) {
      if (due_.empty()) {
        co_await has_work_.Wait();
      } else {
        co_await has_work_.WaitUntil(due_.begin()->first);
      }
    }
  }

  // Each watch gives two events at most, so the queue overflows only past 8,000 containers; then all are checked.
  void TakeEvents() {
    for (const FileNotice& notice : ReadNotices(inotify_->get())) {
      const auto [first, last] = (notice.mask & IN_Q_OVERFLOW) != 0 ? std::pair(watched_.begin(), watched_.end())
                                                                    : watched_.equal_range(notice.watch);
      for (auto entry = first; entry != last; ++entry) due_.emplace(loop_.Now(), entry->second);
      watched_.erase(first, last);
    }
  }

  Task<> Check(std::vector<LogPtr> logs) {
    const auto readings = co_await Offload(loop_, [inotify = inotify_, logs] {
      std::vector<LogReading> all;
      all.reserve(logs.size());
      for (const LogPtr& log : logs) all.push_back(WatchAndMeasure(inotify->get(), log->path));
      return all;
    });
    for (size_t i = 0; i < logs.size(); ++i) {
      const LogReading& reading = readings[i];
      logs[i]->watch = reading.watch;
      if (!reading.missing && reading.size < settings_.max_size_bytes) logs[i]->pause = 0s;
      if (logs[i]->retired) {
        inotify_rm_watch(inotify_->get(), reading.watch);
      } else if (reading.missing || reading.size >= settings_.max_size_bytes) {
        tasks_.Spawn(Renew(logs[i], reading.missing));
      } else if (reading.watch >= 0) {
        watched_.emplace(reading.watch, logs[i]);
      } else {
        CheckAt(logs[i], loop_.Now() + settings_.monitor_interval);
      }
    }
  }

  // Runs to its end even if the container stops, so that a log is never left under its rotated name.
  Task<> Renew(LogPtr log, bool missing) {
    const Status renewed = co_await (missing ? Reopen(log->container) : Rotate(log));
    if (!renewed && log->pause == 0s && !log->retired)
      log::Warn("cannot rotate {}: {}", log->path, renewed.error().message);
    if (renewed && !missing) log->pause = 0s;
    CheckAt(log, loop_.Now() + (renewed ? log->pause : std::max<Duration>(log->pause, 1s)));
    // A runtime that writes no logs at all is asked ever more seldom.
    if (missing) log->pause = std::clamp<Duration>(log->pause * 2, 1s, 10min);
    if (!missing && !renewed) log->pause = settings_.monitor_interval;
  }

  Task<Status> Reopen(ContainerId id) {
    const auto reopened = co_await WithTimeout(loop_, kReopenLimit, runtime_.ReopenLog(std::move(id)));
    co_return reopened.value_or(Error{"the runtime did not reopen it in " + FormatDuration(kReopenLimit)});
  }

  Task<Status> Rotate(LogPtr log) {
    const auto rotated = co_await Offload(loop_, [log, max_files = settings_.max_files, now = loop_.WallNow()] {
      return RotateLog(log->path, max_files, now);
    });
    if (!rotated) co_return rotated.error();
    const Status reopened = co_await Reopen(log->container);
    co_return co_await Offload(loop_, [log, reopened, name = *rotated] {
      // Compressing comes last, so that the live file does not grow on meanwhile.
      if (reopened) return CompressRotatedLogs(log->path);
      UndoRotation(name, log->path);
      return Status(reopened);
    });
  }

  UvLoop& loop_;
  Runtime& runtime_;
  PathSettings paths_;
  LogSettings settings_;
  // Where the kernel refuses it or a watch, the log is checked every monitor interval.
  std::shared_ptr<UniqueFd> inotify_ = std::make_shared<UniqueFd>(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  std::map<PodUid, std::vector<LogPtr>> logs_;
  std::map<int, LogPtr> watched_;
  std::multimap<TimePoint, LogPtr> due_;
  Condition has_work_;
  TaskGroup tasks_;
};

LogRotator::LogRotator(UvLoop& loop, Runtime& runtime, const PathSettings& paths, const LogSettings& settings)
    : state_(std::make_unique<State>(loop, runtime, paths, settings)) {}

LogRotator::~LogRotator() = default;

void LogRotator::Track(const Pod& pod, const PodStatus& status) { state_->Track(pod, status); }

void LogRotator::Forget(const PodUid& uid) { state_->Forget(uid); }

}  // namespace podloop
