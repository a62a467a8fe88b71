#include "agent/sources/scan.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <mntent.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <csignal>
#include <filesystem>
#include <memory>
#include <system_error>

#include "agent/sources/stray.h"
#include "base/files.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr uint32_t kEntryEvents =
    IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO | IN_CLOSE_WRITE | IN_ATTRIB | IN_MOVE_SELF;
constexpr int kMostLinks = 40;

std::string ErrorText(int number) { return std::generic_category().message(number); }

FileStamp StampOf(const struct stat& info) {
  const auto nanoseconds = [](const timespec& time) {
    return static_cast<int64_t>(static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec);
  };
  return {static_cast<int64_t>(info.st_dev), static_cast<int64_t>(info.st_ino), info.st_size, nanoseconds(info.st_mtim),
          nanoseconds(info.st_ctim)};
}

// The kernel refuses a read lease while any process has the file open for writing. Nothing where it has no leases.
std::optional<bool> HasWriter(int fd) {
  // A writer that comes during the lease raises a signal, and the default one would end the agent.
  if (fcntl(fd, F_SETSIG, SIGURG) != 0) return std::nullopt;
  if (fcntl(fd, F_SETLEASE, F_RDLCK) != 0) return errno == EAGAIN ? std::optional(true) : std::nullopt;
  fcntl(fd, F_SETLEASE, F_UNLCK);
  return false;
}

// The mount point at or above `folder` that `fstab` mounts at boot and that has nothing mounted on it; or empty.
std::string AwaitedMount(const std::string& folder, const std::string& fstab) {
  std::error_code error;
  const std::string inside = std::filesystem::canonical(folder, error).native() + "/";
  const std::unique_ptr<FILE, int (*)(FILE*)> table(setmntent(fstab.c_str(), "re"), endmntent);
  mntent entry{};
  char line[PATH_MAX];
  while (table && getmntent_r(table.get(), &entry, line, sizeof line) != nullptr) {
    // By name alone, since a look at the other mount points could hang on a dead server.
    std::string point = entry.mnt_dir;
    if (!point.ends_with('/')) point += '/';
    if (point == "/" || !inside.starts_with(point) || hasmntopt(&entry, "noauto") != nullptr) continue;
    struct statx info{};
    if (statx(AT_FDCWD, point.c_str(), 0, 0, &info) != 0) continue;
    if ((info.stx_attributes_mask & ~info.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0) return entry.mnt_dir;
  }
  return "";
}

Sighting CannotRead(const std::string& path, std::string why) {
  return {.kind = Sighting::Kind::kRead, .reading = std::make_unique<FileReading>(Unreadable(path, std::move(why)))};
}

class Scanner {
 public:
  Scanner(const ScanRequest& request, int inotify) : request_(request), inotify_(inotify) {}

  ScanResult Run() {
    const std::string& root = request_.root;
    HookTrail(root);
    struct stat info{};
    const int failure = stat(root.c_str(), &info) == 0 ? 0 : errno;
    // A single file may be removed like any other. A folder that is not there may only be unmounted.
    if (failure != 0 && !(failure == ENOENT && request_.root_was_file && PathExists(ParentOf(root)))) {
      result_.problem = ErrorText(failure);
    } else if (failure == 0 && S_ISDIR(info.st_mode)) {
      LookAtFolder();
    } else if (request_.root_held_files) {
      result_.problem = "it is no longer a folder";
    } else {
      for (const auto& [path, hint] : request_.paths) result_.files[path] = {};
      result_.files[root] = LookAt(root);
    }
    return std::move(result_);
  }

 private:
  void LookAtFolder() {
    const std::string prefix = request_.root + "/";
    result_.folder_watch = Watch(request_.root, kEntryEvents | IN_MODIFY);
    for (const auto& [path, hint] : request_.paths) result_.files[path] = {};
    if (request_.list) {
      const auto names = ListFolder(request_.root);
      if (!names) {
        result_.problem = names.error().message;
        return;
      }
      if (const std::string point = names->empty() ? AwaitedMount(request_.root, request_.fstab) : ""; !point.empty()) {
        result_.problem = fmt::format("it is empty, and {} is in {} but not mounted", point, request_.fstab);
        return;
      }
      for (const std::string& name : *names) result_.files[prefix + name] = {};
    }
    for (auto& [path, sighting] : result_.files) {
      if (!path.starts_with(prefix) || path.find('/', prefix.size()) != std::string::npos) continue;
      if (const std::string_view reason = SkipReason(path.substr(prefix.size())); reason.empty()) {
        sighting = LookAt(path);
      } else if (struct stat info{}; lstat(path.c_str(), &info) == 0) {
        sighting = {Sighting::Kind::kSkipped, std::string(reason)};
      }
    }
  }

  Sighting LookAt(const std::string& path) {
    const auto known = request_.paths.find(path);
    ScanRequest::Hint hint = known == request_.paths.end() ? ScanRequest::Hint() : known->second;
    struct stat info{};
    if (lstat(path.c_str(), &info) != 0) return errno == ENOENT ? Sighting() : CannotRead(path, ErrorText(errno));
    // No close follows the making of a link.
    if (S_ISLNK(info.st_mode) || info.st_nlink > 1) hint.maybe_writing = false;
    if (S_ISLNK(info.st_mode)) {
      HookTrail(path);
      if (stat(path.c_str(), &info) != 0) return CannotRead(path, "the link leads nowhere: " + ErrorText(errno));
    }
    if (S_ISDIR(info.st_mode)) return {Sighting::Kind::kSkipped, "folder"};
    if (!S_ISREG(info.st_mode)) return {Sighting::Kind::kSkipped, "not a regular file"};
    if (hint.stamp == StampOf(info)) return {.kind = Sighting::Kind::kUnchanged, .stamp = hint.stamp};
    if (info.st_size == 0 && !hint.accept_empty) return {Sighting::Kind::kWriting};
    if (std::cmp_greater(info.st_size, kMaxFileBytes)) {
      return CannotRead(path, fmt::format("it is larger than the limit of {} MiB", kMaxFileBytes >> 20));
    }
    return Read(path, StampOf(info), hint.maybe_writing);
  }

  Sighting Read(const std::string& path, const FileStamp& stamp, bool maybe_writing) const {
    const auto file = OpenFile(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (file && HasWriter(file->get()).value_or(maybe_writing)) return {Sighting::Kind::kWriting};
    const auto bytes = file ? ReadFile(path, kMaxFileBytes) : file.error();
    struct stat after{};
    if (stat(path.c_str(), &after) != 0 || StampOf(after) != stamp) return {Sighting::Kind::kWriting};
    if (!bytes) return CannotRead(path, bytes.error().message);
    if (HasWriter(file->get()).value_or(false)) return {Sighting::Kind::kWriting};
    StaticOrigin from = request_.from;
    from.origin = path;
    auto reading = std::make_unique<FileReading>(ReadContents(*bytes, from));
    reading->findings.stray = path != request_.root && reading->contents.objects.empty() && IsStray(path, *bytes);
    return {Sighting::Kind::kRead, "", stamp, std::move(reading)};
  }

  // Walks `path` as the kernel would, and hooks each link on the way and the place where the walk ends.
  void HookTrail(const std::string& path) {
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
        if (const int watch = Watch(folder + "/", kEntryEvents); watch >= 0) result_.hooks.insert({watch, name, path});
        // It is looked at again now that no change can be missed.
        char target[PATH_MAX];
        if (const ssize_t size = readlink(place.c_str(), target, sizeof target); size > 0) {
          enter(std::string_view(target, size));
          ++links;
          continue;
        }
        if (errno != EINVAL) return;
      }
      folder = std::move(place);
    }
  }

  int Watch(const std::string& folder, uint32_t events) {
    const int watch = inotify_add_watch(inotify_, folder.c_str(), events | IN_ONLYDIR | IN_MASK_ADD | IN_EXCL_UNLINK);
    if (watch < 0 && errno == ENOSPC) result_.watch_problem = "fs.inotify.max_user_watches is used up";
    return watch;
  }

  const ScanRequest& request_;
  int inotify_;
  ScanResult result_;
};

}  // namespace

ScanResult Scan(const ScanRequest& request, int inotify) { return Scanner(request, inotify).Run(); }

}  // namespace podloop
