#include "runtime/volumes/mounts.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "base/log.h"

namespace podloop {
namespace {

UniqueFd OpenResolving(int folder, const char* path, int flags, uint64_t resolve) {
  open_how how{.flags = static_cast<uint64_t>(flags | O_CLOEXEC), .resolve = resolve | RESOLVE_NO_SYMLINKS};
  return UniqueFd(static_cast<int>(syscall(SYS_openat2, folder, path, &how, sizeof how)));
}

// Links are resolved once, by name, which proves nothing. The result is then opened from the volume's root with the
// kernel refusing every link, so one that is swapped in meanwhile gives an error.
// Errors do not quote it, since subPathExpr can make it from a Secret.
Result<UniqueFd> OpenSubPath(const std::string& volume, const std::string& sub_path) {
  std::error_code error;
  const std::filesystem::path root = std::filesystem::canonical(volume, error);
  if (error) return SystemError("the volume", error.value());
  const std::filesystem::path inside =
      std::filesystem::weakly_canonical(root / sub_path, error).lexically_relative(root);
  if (error) return SystemError("the sub-path", error.value());
  if (inside.empty() || *inside.begin() == "..") return Error{"the sub-path leads out of the volume"};

  UniqueFd place = OpenResolving(AT_FDCWD, root.c_str(), O_PATH | O_DIRECTORY, 0);
  struct stat top{};
  if (!place || fstat(place.get(), &top) != 0) return SystemError("the volume", errno);
  for (const std::filesystem::path& element : inside) {
    if (element.empty()) continue;
    UniqueFd next = OpenResolving(place.get(), element.c_str(), O_PATH, RESOLVE_BENEATH);
    if (!next && errno == ENOENT) {
      if (mkdirat(place.get(), element.c_str(), 0700) != 0) return SystemError("the sub-path", errno);
      next = OpenResolving(place.get(), element.c_str(), O_RDONLY | O_DIRECTORY, RESOLVE_BENEATH);
      if (next && fchmod(next.get(), top.st_mode & 07777) != 0) return SystemError("the sub-path", errno);
    }
    if (!next) return SystemError("the sub-path", errno);
    place = std::move(next);
  }
  return place;
}

Status BindFd(const UniqueFd& source, const std::string& target) {
  struct stat wanted{};
  struct stat there{};
  if (fstat(source.get(), &wanted) != 0) return SystemError("stat", errno);
  if (lstat(target.c_str(), &there) == 0) {
    if (there.st_dev == wanted.st_dev && there.st_ino == wanted.st_ino) return {};
    if (auto unmounted = Unmount(target); !unmounted) return unmounted;
    if (remove(target.c_str()) != 0) return SystemError("remove " + target, errno);
  }
  Status made = MakeFolders(S_ISDIR(wanted.st_mode) ? target : ParentOf(target), 0750);
  if (made && !S_ISDIR(wanted.st_mode)) made = WriteFile(target, "", 0640);
  if (!made) return made;
  const bool bound = mount(PathOfFd(source).c_str(), target.c_str(), nullptr, MS_BIND, nullptr) == 0;
  return bound ? Status() : SystemError("bind " + target, errno);
}

}  // namespace

UniqueFd OpenOnSameMount(int folder, const char* name, int flags) {
  return OpenResolving(folder, name, flags | O_NOFOLLOW, RESOLVE_NO_XDEV);
}

std::string PathOfFd(const UniqueFd& fd) { return fmt::format("/proc/self/fd/{}", fd.get()); }

bool IsMountPoint(const std::string& path) {
  const auto parent = OpenFile(ParentOf(path), O_PATH | O_DIRECTORY);
  return parent && !OpenOnSameMount(parent->get(), path.c_str() + (path.rfind('/') + 1), O_PATH) && errno == EXDEV;
}

bool IsTmpfs(const std::string& path) {
  struct statfs filesystem{};
  return statfs(path.c_str(), &filesystem) == 0 && filesystem.f_type == TMPFS_MAGIC;
}

Status MountTmpfs(const std::string& path, int64_t size_bytes) {
  const std::string options = size_bytes > 0 ? fmt::format("size={},", size_bytes) : "";
  // noswap keeps Secrets off the disk. Kernels before 6.4 refuse it.
  const bool mounted = mount("tmpfs", path.c_str(), "tmpfs", 0, (options + "noswap").c_str()) == 0 ||
                       (errno == EINVAL && mount("tmpfs", path.c_str(), "tmpfs", 0, options.c_str()) == 0);
  return mounted ? Status() : SystemError("mount tmpfs on " + path, errno);
}

Status Unmount(const std::string& path) {
  // Never lazily: detaching would take along whatever is mounted below, and through propagation its original too.
  while (IsMountPoint(path)) {
    if (umount2(path.c_str(), UMOUNT_NOFOLLOW) != 0) return SystemError("unmount " + path, errno);
  }
  return {};
}

Status BindSubPath(const std::string& volume, const std::string& sub_path, const std::string& target) {
  const auto source = OpenSubPath(volume, sub_path);
  if (!source) return source.error();
  const Status bound = BindFd(*source, target);
  if (bound) return {};
  log::Warn("{}", bound.error().message);
  return Error{"the sub-path cannot be mounted; the agent's log says why", bound.error().code};
}

}  // namespace podloop
