#include "runtime/volumes/sub_paths.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "base/log.h"
#include "runtime/volumes/mount_table.h"

namespace podloop {
namespace {

// Another pod may be making the same place.
UniqueFd MakeElement(const UniqueFd& folder, const char* name, bool is_file, mode_t mode) {
  const int failed = is_file ? mknodat(folder.get(), name, S_IFREG | 0644, 0) : mkdirat(folder.get(), name, 0700);
  if (failed != 0 && errno != EEXIST) return {};
  if (failed != 0 || is_file) return OpenWithoutLinks(folder.get(), name, O_PATH);
  UniqueFd made = OpenWithoutLinks(folder.get(), name, O_RDONLY | O_DIRECTORY);
  return made && fchmod(made.get(), mode) == 0 ? std::move(made) : UniqueFd();
}

Status BindFd(const UniqueFd& source, const std::string& target, const std::string& pod_folder) {
  struct stat wanted{};
  struct stat there{};
  if (fstat(source.get(), &wanted) != 0) return SystemError("stat", errno);
  if (lstat(target.c_str(), &there) == 0 && there.st_dev == wanted.st_dev && there.st_ino == wanted.st_ino) return {};
  if (IsMountPoint(target)) {
    if (auto detached = DetachMounts(target, pod_folder); !detached) return detached;
  }
  if (remove(target.c_str()) != 0 && errno != ENOENT) return SystemError("remove " + target, errno);
  Status made = MakeFolders(S_ISDIR(wanted.st_mode) ? target : ParentOf(target), 0750);
  if (made && !S_ISDIR(wanted.st_mode)) made = WriteFile(target, "", 0640);
  if (!made) return made;
  const bool bound = mount(PathOfFd(source).c_str(), target.c_str(), nullptr, MS_BIND, nullptr) == 0;
  return bound ? Status() : SystemError("bind " + target, errno);
}

// With modes and owners. A volume of files holds only files and folders.
Status CopyTree(const UniqueFd& source, const std::string& to) {
  struct stat file{};
  if (fstat(source.get(), &file) != 0) return SystemError("stat", errno);
  if (S_ISDIR(file.st_mode)) {
    const auto names = ListFolder(PathOfFd(source));
    if (!names) return names.error();
    if (auto made = MakeFolders(to, 0700); !made) return made;
    for (const std::string& name : *names) {
      const UniqueFd child = OpenWithoutLinks(source.get(), name.c_str(), O_PATH);
      if (!child) return SystemError("open a file for " + to, errno);
      if (auto copied = CopyTree(child, fmt::format("{}/{}", to, name)); !copied) return copied;
    }
  } else {
    const auto bytes = ReadFile(PathOfFd(source));
    if (auto written = bytes ? WriteFile(to, *bytes, 0600) : bytes.error(); !written) return written;
  }
  const bool set = chown(to.c_str(), file.st_uid, file.st_gid) == 0 && chmod(to.c_str(), file.st_mode & 07777) == 0;
  return set ? Status() : SystemError("set the mode of " + to, errno);
}

Status CopyAndBind(const UniqueFd& source, const std::string& copy, const std::string& target,
                   const std::string& pod_folder) {
  if (auto copied = CopyTree(source, copy); !copied) return copied;
  const auto opened = OpenFile(copy, O_PATH);
  return opened ? BindFd(*opened, target, pod_folder) : opened.error();
}

Status WithoutHostPaths(const Status& status) {
  if (status) return {};
  log::Warn("{}", status.error().message);
  return Error{"the sub-path cannot be mounted; the agent's log says why", status.error().code};
}

}  // namespace

// Links are resolved once, by name, which proves nothing. The result is then opened from the volume's root with the
// kernel refusing every link, so one that is swapped in meanwhile gives an error.
Result<UniqueFd> OpenSubPath(const std::string& volume, const std::string& sub_path, IfMissing if_missing) {
  std::error_code error;
  const std::filesystem::path root = std::filesystem::canonical(volume, error);
  if (error) return SystemError("the volume", error.value());
  const std::filesystem::path inside =
      std::filesystem::weakly_canonical(root / sub_path, error).lexically_relative(root);
  if (error) return SystemError("the sub-path", error.value());
  if (inside.empty() || *inside.begin() == "..") return Error{"the sub-path leads out of the volume"};

  UniqueFd place = OpenWithoutLinks(AT_FDCWD, root.c_str(), O_PATH | O_DIRECTORY);
  struct stat top{};
  if (!place || fstat(place.get(), &top) != 0) return SystemError("the volume", errno);
  const mode_t mode = if_missing == IfMissing::kMakeSubPath ? top.st_mode & 07777 : 0755;
  for (auto element = inside.begin(); element != inside.end(); ++element) {
    if (element->empty()) continue;
    UniqueFd next = OpenWithoutLinks(place.get(), element->c_str(), O_PATH);
    if (!next && errno == ENOENT && if_missing != IfMissing::kFail) {
      const bool is_file = if_missing == IfMissing::kMakeFile && std::next(element) == inside.end();
      next = MakeElement(place, element->c_str(), is_file, mode);
    }
    if (!next) return SystemError("the sub-path", errno);
    place = std::move(next);
  }
  return place;
}

Status BindSubPath(const UniqueFd& source, const std::string& target, const std::string& pod_folder) {
  return WithoutHostPaths(BindFd(source, target, pod_folder));
}

Status BindCopy(const UniqueFd& source, const std::string& target, const std::string& pod_folder,
                const MemoryMount& memory) {
  // The bind alone keeps the filesystem alive.
  const std::string draft = target + ".draft";
  Status status = Unmount(draft);
  if (status) status = MakeFolders(draft, 0750);
  if (status) status = MountMemory(draft, memory);
  if (status) status = CopyAndBind(source, draft + "/copy", target, pod_folder);
  // A process that is being spawned may hold one of the descriptors for a moment.
  umount2(draft.c_str(), MNT_DETACH | UMOUNT_NOFOLLOW);
  rmdir(draft.c_str());
  return WithoutHostPaths(status);
}

}  // namespace podloop
