#include "agent/apps/folder/app_swap.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <set>
#include <thread>

#include "agent/apps/folder/app_files.h"
#include "agent/apps/folder/app_tree.h"
#include "base/text.h"
#include "runtime/volumes/mounts.h"
#include "runtime/volumes/tree.h"

namespace podloop {
namespace {

// Hidden, so that the agent passes over it. It holds a new folder before the swap, and the old one after it.
constexpr std::string_view kDraftPrefix = ".podloop-draft-";
constexpr Duration kLongestSwapWait = 60s;

Status CheckFolderName(const std::string& name) {
  if (Status valid = CheckAppName(name); !valid) return valid;
  if (!IsPassedOver(RoleOfAppFile(name))) return {};
  return Error{fmt::format("a folder called {} is not read; choose another name", name), Code::kInvalid};
}

bool IsUnreadName(std::string_view name) { return name.empty() || IsPassedOver(RoleOfAppFile(name)); }

Status CheckNewFiles(std::span<const AppFile> files) {
  size_t bytes = 0;
  for (const AppFile& file : files) {
    const std::vector<std::string_view> parts = Split(file.path, '/');
    if (parts.empty() || file.path.find('\0') != std::string::npos || std::ranges::any_of(parts, IsUnreadName) ||
        RoleOfAppFile(parts.back()) != AppFileRole::kManifest) {
      return Error{fmt::format("\"{}\" is not the relative path of a .yaml, .yml or .json file that would be read",
                               Printable(file.path)),
                   Code::kInvalid};
    }
    if (!IsBlankManifest(file.bytes)) bytes += file.bytes.size();
  }
  if (bytes == 0) return Error{"an app needs at least one manifest", Code::kInvalid};
  return CheckAppSize(files.size(), bytes);
}

// Whoever holds the lock is alone, so any draft is a dead run's.
Result<UniqueFd> LockAndSweep(const std::string& apps_dir) {
  auto folder = OpenFile(apps_dir, O_RDONLY | O_DIRECTORY);
  if (!folder) return folder;
  const TimePoint deadline = TimePoint::clock::now() + kLongestSwapWait;
  while (flock(folder->get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return SystemError("lock " + apps_dir, errno);
    if (TimePoint::clock::now() > deadline)
      return Error{"another process keeps " + apps_dir + " locked", Code::kTimeout};
    std::this_thread::sleep_for(10ms);
  }
  const auto names = ListFolder(apps_dir);
  if (!names) return names.error();
  for (const std::string& name : *names) {
    if (name.starts_with(kDraftPrefix)) std::ignore = RemoveTree(fmt::format("{}/{}", apps_dir, name));
  }
  return folder;
}

Error NotOurs(const std::string& place, std::string_view what, std::string_view advice) {
  return {fmt::format("{} {}, so the app's folder is left alone; {}", Printable(place), what, advice), Code::kDenied};
}

Status CheckIsOurs(const std::filesystem::path& path) {
  if (path.filename() == ".git")
    return NotOurs(path.parent_path(), "is a git checkout", "change it with git, or move it away");
  return IsMountPoint(path) ? NotOurs(path, "is a mount point", "unmount it") : Status();
}

// What an app's folder holds before a swap.
struct OldContents {
  bool has_manifests = false;
  std::vector<std::string> others;  // Relative paths of what is not podloop's to remove: a README, a backup.

  void Add(const std::filesystem::directory_entry& entry, const std::string& path) {
    std::error_code ignored;
    const std::vector<std::string_view> parts = Split(path, '/');
    // It would hold up the new folder too.
    if (std::ranges::any_of(parts, IsRsyncLeftover)) return;
    if (entry.is_directory(ignored) && !entry.is_symlink(ignored)) return;
    const bool is_read = std::ranges::none_of(parts, IsUnreadName);
    if (is_read && (entry.is_directory(ignored) || RoleOfAppFile(parts.back()) == AppFileRole::kManifest)) {
      has_manifests = true;
    } else {
      others.push_back(path);
    }
  }
};

// kNotFound if it is not there.
Result<OldContents> InspectOld(const std::string& folder) {
  struct stat info{};
  if (lstat(folder.c_str(), &info) != 0) return SystemError(folder, errno);
  if (S_ISLNK(info.st_mode)) return NotOurs(folder, "is a link", "change its target, or remove the link");
  if (!S_ISDIR(info.st_mode)) return NotOurs(folder, "is not a folder", "move it away");
  if (IsMountPoint(folder)) return NotOurs(folder, "is a mount point", "change the files in it, or unmount it");
  OldContents old;
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator entry(folder, error); !error && entry != end(entry);
       entry.increment(error)) {
    if (Status ours = CheckIsOurs(entry->path()); !ours) return ours.error();
    old.Add(*entry, entry->path().native().substr(folder.size() + 1));
  }
  if (!error) return old;
  return Error{fmt::format("cannot look through {}: {}", folder, error.message())};
}

// A new folder for an app. It removes whatever has its name at the end.
class SwapDraft {
 public:
  explicit SwapDraft(const std::string& apps_dir) : path_(fmt::format("{}/{}XXXXXX", apps_dir, kDraftPrefix)) {
    if (mkdtemp(path_.data()) == nullptr) made_ = SystemError("make a folder in " + apps_dir, errno);
  }
  SwapDraft(const SwapDraft&) = delete;
  SwapDraft& operator=(const SwapDraft&) = delete;
  ~SwapDraft() {
    if (made_ && !kept_) std::ignore = RemoveTree(path_);
  }

  const Status& made() const { return made_; }

  Status Write(const AppFile& file) {
    // It holds no object, and the agent would take it for a file that a failed command has emptied.
    if (IsBlankManifest(file.bytes)) return {};
    const std::string path = path_ + "/" + file.path;
    if (Status made = MakeWayTo(path); !made) return made;
    const auto opened = OpenFile(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (!opened) return opened.error();
    if (Status written = WriteAll(opened->get(), file.bytes, path); !written) return written;
    return fsync(opened->get()) == 0 ? Status() : SystemError("sync " + path, errno);
  }

  // As hard links, so that they are in `folder` at every moment.
  Status TakeOver(const std::string& folder, std::span<const std::string> paths) {
    if (paths.empty()) return {};
    for (const std::string& path : paths) {
      const std::string from = fmt::format("{}/{}", folder, path);
      const std::string to = fmt::format("{}/{}", path_, path);
      if (Status made = MakeWayTo(to); !made) return made;
      if (link(from.c_str(), to.c_str()) != 0) return Error{SystemError("keep " + Printable(from), errno).message};
    }
    // One of them may be a misnamed manifest, which would be the new folder's error.
    const auto read = ReadAppFiles(path_);
    if (read) return {};
    return Error{fmt::format("{} is left alone: {}", folder, read.error().message), Code::kDenied};
  }

  Status Replace(const std::string& folder, bool exists) {
    for (const std::string& made : folders_) {
      if (Status synced = SyncFolder(made); !synced) return synced;
    }
    if (renameat2(AT_FDCWD, path_.c_str(), AT_FDCWD, folder.c_str(), exists ? RENAME_EXCHANGE : 0) == 0)
      return SyncSwap();
    if (errno != EINVAL && errno != EXDEV) return SystemError("replace " + folder, errno);
    return Error{
        fmt::format("the filesystem cannot swap {} in one step; change its files yourself, as with rsync", folder),
        Code::kUnimplemented};
  }

  // While the draft is empty.
  Status Remove(const std::string& folder) {
    return rename(folder.c_str(), path_.c_str()) == 0 ? SyncSwap() : SystemError("remove " + folder, errno);
  }

 private:
  Status MakeWayTo(const std::string& path) {
    for (std::string above = ParentOf(path); above.size() >= path_.size(); above = ParentOf(above))
      folders_.insert(above);
    return MakeFolders(ParentOf(path), 0700);
  }

  // The old files must stay until the swap is on disk, or a power cut could bring back a part of them.
  Status SyncSwap() {
    Status synced = SyncFolder(ParentOf(path_));
    kept_ = !synced;
    return synced;
  }

  std::string path_;
  Status made_;
  bool kept_ = false;
  std::set<std::string> folders_;
};

Status MakeAppsFolder(const std::string& apps_dir) {
  if (PathExists(apps_dir)) return {};
  Status status = MakeFolders(ParentOf(apps_dir), 0755);
  if (status) status = MakeFolders(apps_dir, 0700);
  for (std::string made = apps_dir; status && ParentOf(made) != made; made = ParentOf(made)) {
    // A read-only filesystem above may refuse, and has nothing new.
    std::ignore = SyncFolder(ParentOf(made));
  }
  return status;
}

}  // namespace

Status WriteAppFolder(const std::string& apps_dir, const std::string& name, std::span<const AppFile> files) {
  if (Status valid = CheckFolderName(name); !valid) return valid;
  if (Status valid = CheckNewFiles(files); !valid) return valid;
  if (Status made = MakeAppsFolder(apps_dir); !made) return made;
  const auto lock = LockAndSweep(apps_dir);
  if (!lock) return lock.error();
  SwapDraft draft(apps_dir);
  if (!draft.made()) return draft.made();
  for (const AppFile& file : files) {
    if (Status written = draft.Write(file); !written) return written;
  }
  const std::string folder = apps_dir + "/" + name;
  const Result<OldContents> old = InspectOld(folder);
  if (old.Is(Code::kNotFound)) return draft.Replace(folder, /*exists=*/false);
  if (!old) return old.error();
  const Status kept = draft.TakeOver(folder, old->others);
  return kept ? draft.Replace(folder, /*exists=*/true) : kept;
}

Status RemoveAppFolder(const std::string& apps_dir, const std::string& name) {
  if (Status valid = CheckFolderName(name); !valid) return valid;
  const auto lock = LockAndSweep(apps_dir);
  if (!lock) return lock.error();
  const std::string folder = apps_dir + "/" + name;
  const Result<OldContents> old = InspectOld(folder);
  if (!old) return old.error();
  SwapDraft draft(apps_dir);
  if (!draft.made()) return draft.made();
  if (old->others.empty()) return draft.Remove(folder);
  if (Status kept = draft.TakeOver(folder, old->others); !kept) return kept;
  if (!old->has_manifests) return Error{folder + " holds no manifest", Code::kNotFound};
  return draft.Replace(folder, /*exists=*/true);
}

}  // namespace podloop
