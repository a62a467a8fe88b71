#include "agent/plugins/registry/socket_watch.h"

#include <fmt/core.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/file_notices.h"
#include "base/log.h"

namespace podloop {
namespace {

constexpr uint32_t kFolderEvents = IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO | IN_ONLYDIR;
constexpr int kDeepestFolder = 16;
constexpr size_t kMostSockets = 1024;
constexpr Duration kTroubledWalkPeriod = 2s;

struct Walk {
  PluginSockets sockets;
  std::set<int> watches;
  Status listed;   // After an error, a socket that was not found may still be there.
  Status watched;  // After an error, a change may go untold.
};

void Visit(int inotify, const std::string& folder, int depth, Walk& walk) {
  // The watch comes first, so that what the list misses is an event.
  if (const int watch = inotify_add_watch(inotify, folder.c_str(), kFolderEvents); watch >= 0) {
    walk.watches.insert(watch);
  } else if (errno == ENOENT || errno == ENOTDIR) {
    return;
  } else {
    walk.watched = SystemError("cannot watch " + folder, errno);
  }
  const auto names = ListFolder(folder);
  if (!names) {
    if (!names.Is(Code::kNotFound)) walk.listed = names.error();
    return;
  }
  for (const std::string& name : *names) {
    const std::string path = fmt::format("{}/{}", folder, name);
    struct stat about{};
    if (name.starts_with('.')) continue;
    if (lstat(path.c_str(), &about) != 0) {
      if (errno != ENOENT) walk.listed = SystemError(path, errno);
      continue;
    }
    if (S_ISDIR(about.st_mode) && depth < kDeepestFolder) Visit(inotify, path, depth + 1, walk);
    // A link counts for a socket, as with the kubelet, but never for a folder.
    if (S_ISLNK(about.st_mode) && stat(path.c_str(), &about) != 0) continue;
    if (S_ISSOCK(about.st_mode) && walk.sockets.size() < kMostSockets) {
      walk.sockets[path] = {about.st_dev, about.st_ino, about.st_mtim.tv_sec * 1'000'000'000 + about.st_mtim.tv_nsec};
    }
  }
}

}  // namespace

SocketWatch::SocketWatch(UvLoop& loop, std::string folder, std::function<void(const PluginSockets&)> on_walk)
    : loop_(loop), folder_(std::move(folder)), on_walk_(std::move(on_walk)), changed_(loop) {
  tasks_.Spawn(WalkOnChanges());
}

Status SocketWatch::OpenInotify() {
  if (readable_) return {};
  UniqueFd inotify(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  // The parent tells when the folder itself is replaced.
  parent_watch_ = inotify ? inotify_add_watch(inotify.get(), ParentOf(folder_).c_str(), kFolderEvents) : -1;
  if (parent_watch_ < 0) return SystemError("cannot watch " + folder_, errno);
  auto readable = FdWatch::Start(loop_, inotify.get(), [this] { ReadEvents(); });
  if (!readable) return readable.error();
  inotify_ = std::make_shared<UniqueFd>(std::move(inotify));
  readable_.emplace(std::move(*readable));
  return {};
}

void SocketWatch::ReadEvents() {
  const std::string_view name = std::string_view(folder_).substr(folder_.rfind('/') + 1);
  for (const FileNotice& notice : ReadNotices(inotify_->get())) {
    stale_ |= notice.watch != parent_watch_ || notice.name == name;
  }
  if (stale_) changed_.Notify();
}

Task<> SocketWatch::WalkOnChanges() {
  std::string told;
  while (true) {
    stale_ = false;
    const Status opened = OpenInotify();
    Walk walk = co_await Offload(loop_, [inotify = inotify_, folder = folder_] {
      Walk found;
      Visit(inotify->get(), folder, 0, found);
      return found;
    });
    if (walk.listed) {
      DropWatchesBut(std::move(walk.watches));
      on_walk_(walk.sockets);
    }
    const Status sound = !opened ? opened : !walk.listed ? walk.listed : walk.watched;
    if (sound) {
      told.clear();
      while (!stale_) co_await changed_.Wait();
      continue;
    }
    if (std::exchange(told, sound.error().message) != sound.error().message) {
      log::Warn("{}; plugins are looked for every {} until that works", told, FormatDuration(kTroubledWalkPeriod));
    }
    if (!stale_) co_await changed_.WaitFor(kTroubledWalkPeriod);
  }
}

// A folder that is moved away would keep its watch.
void SocketWatch::DropWatchesBut(std::set<int> wanted) {
  for (const int watch : folder_watches_) {
    if (!wanted.contains(watch)) inotify_rm_watch(inotify_->get(), watch);
  }
  folder_watches_ = std::move(wanted);
}

}  // namespace podloop
