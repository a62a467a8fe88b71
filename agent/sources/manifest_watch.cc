#include "agent/sources/manifest_watch.h"

#include <sys/inotify.h>

#include <cerrno>
#include <utility>

namespace podloop {
namespace {

constexpr size_t kMostEvents = 4096;

}  // namespace

ManifestWatch::ManifestWatch(UvLoop& loop, std::string root, std::function<void()> on_events)
    : root_(std::move(root)),
      on_events_(std::move(on_events)),
      inotify_(std::make_shared<UniqueFd>(inotify_init1(IN_NONBLOCK | IN_CLOEXEC))) {
  auto watch = *inotify_ ? FdWatch::Start(loop, inotify_->get(), [this] { Drain(); }) : SystemError("inotify", errno);
  if (watch) {
    readable_.emplace(std::move(*watch));
  } else {
    problem_ = watch.error().message;
  }
}

void ManifestWatch::Drain() {
  for (FileNotice& notice : ReadNotices(inotify_->get())) {
    if (notices_.size() == kMostEvents) notices_ = {{-1, IN_Q_OVERFLOW, ""}};
    notices_.push_back(std::move(notice));
  }
  on_events_();
}

void ManifestWatch::Adopt(ScanResult& result, bool listed) {
  std::set<int> watches = {result.folder_watch};
  for (const PathHook& hook : result.hooks) watches.insert(hook.watch);
  watches.erase(-1);
  if (listed) {
    for (const int watch : std::exchange(watches_, {})) {
      if (!watches.contains(watch)) inotify_rm_watch(inotify_->get(), watch);
    }
    hooks_.clear();
  }
  watches_.merge(watches);
  hooks_.merge(result.hooks);
  folder_watch_ = result.folder_watch;
}

void ManifestWatch::Deliver(ScanSchedule& schedule, bool root_is_file, TimePoint now) {
  for (const FileNotice& notice : std::exchange(notices_, {})) {
    if ((notice.mask & IN_Q_OVERFLOW) != 0) {
      schedule.NoteLostEvents(now);
      continue;
    }
    if (notice.name.empty() && watches_.contains(notice.watch)) {
      schedule.ListBy(now);
      continue;
    }
    for (auto hook = hooks_.lower_bound({notice.watch, notice.name, ""});
         hook != hooks_.end() && hook->watch == notice.watch && hook->name == notice.name; ++hook) {
      if (hook->path == root_) schedule.ListBy(now);
      if (hook->path != root_ || root_is_file) schedule.NoteEvent(hook->path, notice.mask, now);
    }
    if (notice.watch == folder_watch_) schedule.NoteFolderEvent(root_ + "/" + notice.name, notice.mask, now);
  }
}

}  // namespace podloop
