#include "agent/apps/folder/folder_events.h"

#include <algorithm>
#include <cerrno>

#include "agent/apps/folder/file_names.h"
#include "base/log.h"

namespace podloop {

void FolderHooks::AddFolder(const std::string& folder) {
  const int watch = WatchFolder(inotify_->get(), folder, kEntryEvents | IN_MODIFY, problem_);
  if (watch >= 0) hooks_.insert({watch, ""});
}

std::vector<std::string> FolderHooks::AddTrail(const std::string& path) {
  return WalkTrail(path, [this](const std::string& folder, const std::string& name) {
    const int watch = WatchFolder(inotify_->get(), folder, kEntryEvents, problem_);
    if (watch >= 0) hooks_.insert({watch, name});
  });
}

FolderEvents::Listener::Listener(FolderEvents& events, std::function<void(const FileNotice&)> on_notice)
    : events_(events),
      on_notice_(std::move(on_notice)),
      place_(events.listeners_.insert(events.listeners_.end(), this)) {}

FolderEvents::Listener::~Listener() {
  Adopt(NewHooks());
  events_.listeners_.erase(place_);
}

bool FolderEvents::Listener::Adopt(FolderHooks hooks) {
  if (!hooks.problem_.empty()) events_.DoWithoutEvents(hooks.problem_);
  const bool any_new = !std::ranges::includes(hooks_, hooks.hooks_);
  for (const FolderHooks::Hook& hook : hooks.hooks_) ++events_.uses_[hook.watch];
  for (const FolderHooks::Hook& hook : std::exchange(hooks_, std::move(hooks.hooks_))) {
    if (--events_.uses_[hook.watch] > 0) continue;
    events_.uses_.erase(hook.watch);
    inotify_rm_watch(events_.inotify_->get(), hook.watch);
  }
  return any_new;
}

bool FolderEvents::Listener::Hears(const FileNotice& notice) const {
  if ((notice.mask & IN_Q_OVERFLOW) != 0 || hooks_.contains({notice.watch, notice.name})) return true;
  const auto first = hooks_.lower_bound({notice.watch, ""});
  if (first == hooks_.end() || first->watch != notice.watch) return false;
  return notice.name.empty() || (first->name.empty() && RoleOfAppFile(notice.name) != AppFileRole::kSkipped);
}

FolderEvents::FolderEvents(UvLoop& loop, std::string root, Duration period)
    : root_(std::move(root)),
      period_(period),
      inotify_(std::make_shared<UniqueFd>(inotify_init1(IN_NONBLOCK | IN_CLOEXEC))) {
  auto watch = *inotify_ ? FdWatch::Start(loop, inotify_->get(), [this] { Drain(); }) : SystemError("inotify", errno);
  if (watch) {
    readable_.emplace(std::move(*watch));
  } else {
    DoWithoutEvents(watch.error().message);
  }
}

void FolderEvents::Drain() {
  for (const FileNotice& notice : ReadNotices(inotify_->get())) {
    for (Listener* listener : listeners_) {
      if (listener->Hears(notice)) listener->on_notice_(notice);
    }
  }
}

void FolderEvents::DoWithoutEvents(std::string_view why) {
  if (period_ <= kRescanWithoutEvents) return;
  period_ = kRescanWithoutEvents;
  log::Warn("cannot watch {} ({}), so it is read every {}", root_, why, FormatDuration(period_));
}

}  // namespace podloop
