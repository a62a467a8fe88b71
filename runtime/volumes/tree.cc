#include "runtime/volumes/tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <functional>
#include <set>

#include "base/files.h"
#include "runtime/volumes/mounts.h"

namespace podloop {
namespace {

Error TreeError(const std::string& place, int number) {
  return number == EXDEV ? Error{place + " is a mount point, and is left alone"} : SystemError(place, number);
}

// Visits each entry below a folder, children before their parent. It holds one folder open and climbs by "..", which it
// checks against where it came from, so neither depth nor a folder that is moved meanwhile can lead it astray.
class TreeWalk {
 public:
  // Returns 0 or an errno.
  using Visit = std::function<int(int folder, const char* name, bool is_folder)>;

  TreeWalk(std::string path, Visit visit) : path_(std::move(path)), visit_(std::move(visit)) {}

  Status Run(UniqueFd top) {
    Enter(std::move(top), "");
    while (!levels_.empty()) {
      if (levels_.back().folders.empty()) {
        Leave();
      } else {
        Descend();
      }
    }
    return status_;
  }

 private:
  struct Level {
    std::string name;
    ino_t inode;
    std::vector<std::string> folders;
  };

  void Enter(UniqueFd folder, std::string name) {
    current_ = std::move(folder);
    levels_.push_back({std::move(name), InodeOf(current_), {}});
    alignas(dirent64) std::array<char, 8192> buffer;
    ssize_t count = 0;
    while ((count = getdents64(current_.get(), buffer.data(), buffer.size())) > 0) {
      for (ssize_t at = 0; at < count;) {
        const auto* entry = reinterpret_cast<const dirent64*>(buffer.data() + at);
        const char* entry_name = entry->d_name;
        at += entry->d_reclen;
        if (entry_name == std::string_view(".") || entry_name == std::string_view("..")) continue;
        if (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) {
          levels_.back().folders.emplace_back(entry_name);
        } else {
          Note(entry_name, visit_(current_.get(), entry_name, false));
        }
      }
    }
    if (count < 0) Note(".", errno);
  }

  void Descend() {
    std::string name = std::move(levels_.back().folders.back());
    levels_.back().folders.pop_back();
    UniqueFd child = OpenOnSameMount(current_.get(), name.c_str(), O_RDONLY | O_DIRECTORY);
    if (child) {
      Enter(std::move(child), std::move(name));
    } else {
      // Mount points go to the visitor as plain entries, so it decides whether they are a failure.
      const bool leaf = errno == ENOTDIR || errno == ELOOP || errno == EXDEV;
      Note(name, leaf ? visit_(current_.get(), name.c_str(), false) : errno);
    }
  }

  void Leave() {
    const std::string name = std::move(levels_.back().name);
    levels_.pop_back();
    if (levels_.empty()) return;
    current_ = OpenOnSameMount(current_.get(), "..", O_RDONLY | O_DIRECTORY);
    if (current_ && InodeOf(current_) == levels_.back().inode) {
      Note(name, visit_(current_.get(), name.c_str(), true));
    } else {
      Note(name, ESTALE);
      levels_.clear();
    }
  }

  static ino_t InodeOf(const UniqueFd& fd) {
    struct stat file{};
    fstat(fd.get(), &file);
    return file.st_ino;
  }

  void Note(std::string_view name, int number) {
    if (number == 0 || number == ENOENT || !status_) return;
    std::string place = path_;
    for (const Level& level : levels_) {
      if (place.size() < 1024) place.append(level.name).append("/");
    }
    status_ = TreeError(place.append(name), number);
  }

  std::string path_;
  Visit visit_;
  UniqueFd current_;
  std::vector<Level> levels_;
  Status status_;
};

int RemoveEntry(int folder, const char* name, bool is_folder) {
  if (unlinkat(folder, name, is_folder ? AT_REMOVEDIR : 0) == 0) return 0;
  const int number = errno;
  return !OpenOnSameMount(folder, name, O_PATH) && errno == EXDEV ? EXDEV : number;
}

int GiveToGroup(const UniqueFd& fd, gid_t group, mode_t mode) {
  struct stat file{};
  if (fstat(fd.get(), &file) != 0) return errno;
  if (S_ISLNK(file.st_mode)) return 0;
  if (S_ISDIR(file.st_mode)) mode |= S_ISGID | 0110;
  const bool given = fchownat(fd.get(), "", -1, group, AT_EMPTY_PATH) == 0 &&
                     chmod(PathOfFd(fd).c_str(), (file.st_mode & 07777) | mode) == 0;
  // An immutable file, or a disk that is read-only or has no owners, does not keep the kubelet's pods back either.
  return given || errno == EPERM || errno == EROFS || errno == EOPNOTSUPP ? 0 : errno;
}

}  // namespace

Status RemoveTree(const std::string& path) {
  const auto parent = OpenFile(ParentOf(path), O_PATH | O_DIRECTORY);
  if (!parent) return parent.Is(Code::kNotFound) ? Status() : parent.error();
  const std::string name = path.substr(path.rfind('/') + 1);
  UniqueFd top = OpenOnSameMount(parent->get(), name.c_str(), O_RDONLY | O_DIRECTORY);
  const bool is_folder = static_cast<bool>(top);
  if (is_folder) {
    if (auto emptied = TreeWalk(path, RemoveEntry).Run(std::move(top)); !emptied) return emptied;
  } else if (errno != ENOTDIR && errno != ELOOP) {
    return errno == ENOENT ? Status() : TreeError(path, errno);
  }
  const int number = RemoveEntry(parent->get(), name.c_str(), is_folder);
  return number == 0 || number == ENOENT ? Status() : TreeError(path, number);
}

Result<TreeUsage> MeasureTree(const std::string& path) {
  auto top = OpenFile(path, O_RDONLY | O_DIRECTORY);
  if (!top) return top.error();
  TreeUsage usage;
  std::set<uint64_t> linked;
  const auto add = [&](int folder, const char* name, bool is_folder) {
    struct statx file{};
    if (statx(folder, name, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC, STATX_BASIC_STATS, &file) !=
        0) {
      return errno;
    }
    const bool mounted = !is_folder && (S_ISDIR(file.stx_mode) || (file.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0);
    const bool seen = !is_folder && file.stx_nlink > 1 && !linked.insert(file.stx_ino).second;
    if (mounted || seen) return 0;
    usage.bytes += static_cast<int64_t>(file.stx_blocks) * 512;
    ++usage.inodes;
    return 0;
  };
  add(top->get(), ".", true);
  if (auto walked = TreeWalk(path, add).Run(std::move(*top)); !walked) return walked.error();
  return usage;
}

Status GiveTreeToGroup(const std::string& path, gid_t group, mode_t mode) {
  auto top = OpenFile(path, O_RDONLY | O_DIRECTORY);
  if (!top) return top.error();
  const auto give = [&](int folder, const char* name, bool /*is_folder*/) {
    const UniqueFd entry = OpenOnSameMount(folder, name, O_PATH);
    if (entry) return GiveToGroup(entry, group, mode);
    return errno == EXDEV ? 0 : errno;
  };
  // The top comes last: fsGroupChangePolicy takes it as the sign that the rest is done.
  if (auto walked = TreeWalk(path, give).Run(UniqueFd(fcntl(top->get(), F_DUPFD_CLOEXEC, 0))); !walked) return walked;
  const int number = GiveToGroup(*top, group, mode);
  return number == 0 ? Status() : TreeError(path, number);
}

}  // namespace podloop
