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

Status CheckNewFiles(std::span<const AppFile> files) {
  size_t bytes = 0;
  for (const AppFile& file : files) {
    const std::vector<std::string_view> parts = Split(file.path, '/');
    const auto is_unread = [](std::string_view part) { return part.empty() || IsPassedOver(RoleOfAppFile(part)); };
    if (parts.empty() || file.path.find('\0') != std::string::npos || std::ranges::any_of(parts, is_unread) ||
        RoleOfAppFile(parts.back()) != AppFileRole::kManifest) {
      return Error{fmt::format("\"{}\" is not the relative path of a .yaml, .yml or .json file that would be read",
                               Printable(file.path)),
                   Code::kInvalid};
    }
    bytes += file.bytes.size();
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

Status CheckEntryIsDisposable(const std::filesystem::directory_entry& entry) {
  const std::string name = entry.path().filename();
  if (name == ".git") {
    return NotOurs(entry.path().parent_path(), "is a git checkout", "change it with git, or move it away");
  }
  if (IsMountPoint(entry.path())) return NotOurs(entry.path(), "is a mount point", "unmount it");
  std::error_code ignored;
  const AppFileRole role = RoleOfAppFile(name);
  if (entry.is_directory(ignored) ? !IsPassedOver(role)
                                  : role == AppFileRole::kManifest && entry.is_regular_file(ignored)) {
    return {};
  }
  return NotOurs(entry.path(), "is not one of the app's manifests and would be lost", "move it away");
}

// kNotFound if it is not there.
Status CheckDisposable(const std::string& folder) {
  struct stat info{};
  if (lstat(folder.c_str(), &info) != 0) return SystemError(folder, errno);
  if (S_ISLNK(info.st_mode)) return NotOurs(folder, "is a link", "change its target, or remove the link");
  if (!S_ISDIR(info.st_mode)) return NotOurs(folder, "is not a folder", "move it away");
  if (IsMountPoint(folder)) return NotOurs(folder, "is a mount point", "change the files in it, or unmount it");
  // First, since a checkout holds other files too and this advice is the better.
  std::error_code error;
  if (const std::filesystem::directory_entry git(folder + "/.git", error); git.exists(error)) {
    return CheckEntryIsDisposable(git);
  }
  for (std::filesystem::recursive_directory_iterator entry(folder, error); !error && entry != end(entry);
       entry.increment(error)) {
    if (Status disposable = CheckEntryIsDisposable(*entry); !disposable) return disposable;
  }
  if (!error) return {};
  return Error{fmt::format("cannot look through {}: {}", folder, error.message())};
}

// Removes whatever has its name at the end.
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
  const std::string& path() const { return path_; }

  // The old files must stay until the swap is on disk, or a power cut could bring back a part of them.
  Status SyncSwap() {
    Status synced = SyncFolder(ParentOf(path_));
    kept_ = !synced;
    return synced;
  }

 private:
  std::string path_;
  Status made_;
  bool kept_ = false;
};

Status FillDraft(const std::string& draft, std::span<const AppFile> files) {
  std::set<std::string> folders;
  for (const AppFile& file : files) {
    // It holds no object, and the agent would take it for a file that a failed command has emptied.
    if (file.bytes.empty()) continue;
    const std::string path = draft + "/" + file.path;
    if (Status made = MakeFolders(ParentOf(path), 0700); !made) return made;
    for (std::string above = ParentOf(path); above.size() >= draft.size(); above = ParentOf(above))
      folders.insert(above);
    const auto opened = OpenFile(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (!opened) return opened.error();
    if (Status written = WriteAll(opened->get(), file.bytes, path); !written) return written;
    if (fsync(opened->get()) != 0) return SystemError("sync " + path, errno);
  }
  for (const std::string& folder : folders) {
    if (Status synced = SyncFolder(folder); !synced) return synced;
  }
  return {};
}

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
  if (Status filled = draft.made() ? FillDraft(draft.path(), files) : draft.made(); !filled) return filled;

  const std::string folder = apps_dir + "/" + name;
  Status old = CheckDisposable(folder);
  if (!old && !old.Is(Code::kNotFound)) return old;
  if (renameat2(AT_FDCWD, draft.path().c_str(), AT_FDCWD, folder.c_str(), old ? RENAME_EXCHANGE : 0) == 0) {
    return draft.SyncSwap();
  }
  if (errno != EINVAL && errno != EXDEV) return SystemError("replace " + folder, errno);
  return Error{fmt::format("the filesystem cannot swap {} in one step; copy the files there with rsync", folder),
               Code::kUnimplemented};
}

Status RemoveAppFolder(const std::string& apps_dir, const std::string& name) {
  if (Status valid = CheckFolderName(name); !valid) return valid;
  const auto lock = LockAndSweep(apps_dir);
  if (!lock) return lock.error();
  const std::string folder = apps_dir + "/" + name;
  if (Status disposable = CheckDisposable(folder); !disposable) return disposable;
  SwapDraft draft(apps_dir);
  if (!draft.made()) return draft.made();
  if (rename(folder.c_str(), draft.path().c_str()) != 0) return SystemError("remove " + folder, errno);
  return draft.SyncSwap();
}

}  // namespace podloop
