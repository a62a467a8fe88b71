#include "runtime/volumes/mounts.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/mount.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

namespace podloop {
namespace {

UniqueFd OpenResolving(int folder, const char* path, int flags, uint64_t resolve) {
  open_how how{.flags = static_cast<uint64_t>(flags | O_CLOEXEC), .resolve = resolve | RESOLVE_NO_SYMLINKS};
  return UniqueFd(static_cast<int>(syscall(SYS_openat2, folder, path, &how, sizeof how)));
}

}  // namespace

UniqueFd OpenOnSameMount(int folder, const char* name, int flags) {
  return OpenResolving(folder, name, flags | O_NOFOLLOW, RESOLVE_NO_XDEV);
}

UniqueFd OpenWithoutLinks(int folder, const char* path, int flags) {
  return OpenResolving(folder, path, flags, folder == AT_FDCWD ? 0 : RESOLVE_BENEATH);
}

std::string PathOfFd(const UniqueFd& fd) { return fmt::format("/proc/self/fd/{}", fd.get()); }

Status EnsureLink(const std::string& target, const std::string& link) {
  std::error_code ignored;
  if (std::filesystem::read_symlink(link, ignored) == target) return {};
  if (auto made = MakeFolders(ParentOf(link), 0750); !made) return made;
  unlink(link.c_str());
  return symlink(target.c_str(), link.c_str()) == 0 ? Status() : SystemError("link " + link, errno);
}

bool IsMountPoint(const std::string& path) {
  const auto parent = OpenFile(ParentOf(path), O_PATH | O_DIRECTORY);
  return parent && !OpenOnSameMount(parent->get(), path.c_str() + (path.rfind('/') + 1), O_PATH) && errno == EXDEV;
}

bool IsInMemory(const std::string& path) {
  struct statfs filesystem{};
  if (statfs(path.c_str(), &filesystem) != 0) return false;
  const auto type = static_cast<uint32_t>(filesystem.f_type);
  return type == TMPFS_MAGIC || type == RAMFS_MAGIC || type == HUGETLBFS_MAGIC;
}

Status MountMemory(const std::string& path, const MemoryMount& memory) {
  const auto mount_as = [&](const char* type, const std::string& options) {
    return mount(type, path.c_str(), type, 0, options.c_str()) == 0;
  };
  const std::string size = memory.size_bytes > 0 ? fmt::format("size={},", memory.size_bytes) : "";
  const bool mounted =
      mount_as("tmpfs", size + "noswap") ||
      (errno == EINVAL && (memory.never_swapped ? mount_as("ramfs", "mode=1777") : mount_as("tmpfs", size)));
  return mounted ? Status() : SystemError("mount a filesystem in memory on " + path, errno);
}

Status MountHugePages(const std::string& path, int64_t page_bytes) {
  const std::string options = fmt::format("pagesize={},mode=0777", page_bytes);
  const bool mounted = mount("nodev", path.c_str(), "hugetlbfs", 0, options.c_str()) == 0;
  return mounted ? Status() : SystemError("mount huge pages on " + path, errno);
}

Status Unmount(const std::string& path) {
  // Never lazily: detaching would take along whatever is mounted below, and through propagation its original too.
  while (IsMountPoint(path)) {
    if (umount2(path.c_str(), UMOUNT_NOFOLLOW) != 0) return SystemError("unmount " + path, errno);
  }
  return {};
}

}  // namespace podloop
