#include "runtime/volumes/host_paths.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "api/reason.h"
#include "base/files.h"
#include "base/log.h"
#include "runtime/spec/pod_paths.h"
#include "runtime/volumes/not_folders.h"

namespace podloop {
namespace {

std::pair<mode_t, std::string_view> KindOf(HostPathType type) {
  switch (type) {
    case HostPathType::kFile:
    case HostPathType::kFileOrCreate: return {S_IFREG, "file"};
    case HostPathType::kSocket: return {S_IFSOCK, "socket file"};
    case HostPathType::kCharDevice: return {S_IFCHR, "character device"};
    case HostPathType::kBlockDevice: return {S_IFBLK, "block device"};
    default: return {S_IFDIR, "directory"};
  }
}

// Under an agent that checked the type only once, the runtime made a folder at a restart if the path was away. That the
// pod has run shows that it got past that check, and the lack of a note that it was under such an agent.
void RemoveRuntimesFolder(const PodUid& uid, const HostPathVolume& volume, const PathSettings& paths) {
  const bool no_folder = volume.type != HostPathType::kUnchecked && KindOf(volume.type).first != S_IFDIR;
  struct stat there{};
  if (!no_folder || lstat(volume.path.c_str(), &there) != 0) return;
  if (there.st_mode != (S_IFDIR | 0755) || there.st_uid != geteuid()) return;
  if (!PathExists(PodFolder(paths, uid) + "/containers") || WasNoFolder(paths, volume.path)) return;
  if (rmdir(volume.path.c_str()) == 0)
    log::Warn("removed the empty folder {}, where a file, socket or device belongs", volume.path);
}

}  // namespace

Status CheckHostPath(const HostPathVolume& volume) {
  if (volume.type == HostPathType::kUnchecked) return {};
  const auto [format, kind] = KindOf(volume.type);
  const std::string failed = fmt::format("hostPath type check failed: {} is not a {}", volume.path, kind);
  struct stat there{};
  if (stat(volume.path.c_str(), &there) == 0) return (there.st_mode & S_IFMT) == format ? Status() : Error{failed};
  const int number = errno;
  const bool can_be_made = volume.type == HostPathType::kDirectoryOrCreate ||
                           (volume.type == HostPathType::kFileOrCreate && PathExists(ParentOf(volume.path)));
  return number == ENOENT && can_be_made ? Status() : SystemError(failed, number);
}

Status EnsureHostPath(const HostPathVolume& volume) {
  if (auto checked = CheckHostPath(volume); !checked) return checked;
  if (volume.type == HostPathType::kDirectoryOrCreate) return MakeFolders(volume.path, 0755);
  if (volume.type != HostPathType::kFileOrCreate || PathExists(volume.path)) return {};
  const auto file = OpenFile(volume.path, O_RDONLY | O_CREAT, 0644);
  if (!file) return file.error();
  return fchmod(file->get(), 0644) == 0 ? Status() : SystemError("chmod " + volume.path, errno);
}

Status SetUpHostPath(const PodUid& uid, const HostPathVolume& volume, const PathSettings& paths) {
  RemoveRuntimesFolder(uid, volume, paths);
  if (auto there = EnsureHostPath(volume); !there) return there;
  if (struct stat there{}; stat(volume.path.c_str(), &there) == 0)
    NoteKindOfPath(paths, volume.path, S_ISDIR(there.st_mode));
  return {};
}

Status CheckDevices(const Pod& pod) {
  for (const std::string& device : pod.options.devices) {
    struct stat there{};
    const bool found = stat(device.c_str(), &there) == 0;
    if (found && (S_ISCHR(there.st_mode) || S_ISBLK(there.st_mode))) continue;
    const std::string problem = found ? device + " is not a device" : SystemError("device " + device, errno).message;
    return Error{problem + " (annotation podloop.io/devices)", Code::kNotFound, Reason::kDeviceNotFound};
  }
  return {};
}

}  // namespace podloop
