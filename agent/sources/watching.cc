#include "agent/sources/watching.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <csignal>
#include <filesystem>

#include "base/text.h"

namespace podloop {
namespace {

constexpr int kMostLinks = 40;

}  // namespace

FileStamp StampOf(const struct stat& info) {
  const auto nanoseconds = [](const timespec& time) {
    return static_cast<int64_t>(static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec);
  };
  return {static_cast<int64_t>(info.st_dev), static_cast<int64_t>(info.st_ino), info.st_size, nanoseconds(info.st_mtim),
          nanoseconds(info.st_ctim)};
}

// The kernel refuses a read lease while there is a writer.
std::optional<bool> HasWriter(int fd) {
  // A writer that comes during the lease raises a signal, and the default one would end the agent.
  if (fcntl(fd, F_SETSIG, SIGURG) != 0) return std::nullopt;
  if (fcntl(fd, F_SETLEASE, F_RDLCK) != 0) return errno == EAGAIN ? std::optional(true) : std::nullopt;
  fcntl(fd, F_SETLEASE, F_UNLCK);
  return false;
}

std::string WithoutTrailingSlashes(std::string path) {
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

std::vector<std::string> WalkTrail(const std::string& path,
                                   const std::function<void(const std::string&, const std::string&)>& hook) {
  std::vector<std::string> trail;
  std::vector<std::string> ahead;
  std::string folder = ".";
  const auto enter = [&](std::string_view route) {
    if (route.starts_with('/')) folder.clear();
    const std::vector<std::string_view> parts = Split(route, '/');
    for (size_t i = parts.size(); i-- > 0;) {
      if (!parts[i].empty()) ahead.emplace_back(parts[i]);
    }
  };
  enter(path);
  for (int links = 0; !ahead.empty() && links <= kMostLinks;) {
    const std::string name = std::move(ahead.back());
    ahead.pop_back();
    std::string place = fmt::format("{}/{}", folder, name);
    struct stat info{};
    if (ahead.empty() || lstat(place.c_str(), &info) != 0 || !S_ISDIR(info.st_mode)) {
      hook(folder + "/", name);
      // It is looked at again now that no change can be missed.
      char target[PATH_MAX];
      if (const ssize_t size = readlink(place.c_str(), target, sizeof target); size > 0) {
        enter(std::string_view(target, size));
        ++links;
        continue;
      }
      if (errno != EINVAL) break;
    }
    if (name != "." && name != "..") trail.push_back(std::filesystem::path(place).lexically_normal());
    folder = std::move(place);
  }
  return trail;
}

int WatchFolder(int inotify, const std::string& folder, uint32_t events, std::string& problem) {
  const int watch = inotify_add_watch(inotify, folder.c_str(), events | IN_ONLYDIR | IN_MASK_ADD | IN_EXCL_UNLINK);
  if (watch < 0 && errno == ENOSPC) problem = "fs.inotify.max_user_watches is used up";
  return watch;
}

}  // namespace podloop
