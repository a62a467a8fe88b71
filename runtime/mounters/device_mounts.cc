#include "runtime/mounters/device_mounts.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <cerrno>

#include "base/log.h"
#include "runtime/mounters/filesystem.h"
#include "runtime/spec/pod_paths.h"
#include "runtime/volumes/mounts.h"

namespace podloop {
namespace {

constexpr Duration kReleaseRetry = 30s;

enum class DeviceMount { kAbsent, kReadOnly, kWritable };

std::string DeviceMountsFolder(const PathSettings& paths) {
  return paths.root_dir + "/plugins/kubernetes.io/local-volume/mounts";
}

Result<DeviceMount> LookAtDeviceMount(const std::string& folder, const std::string& device) {
  if (!IsMountPoint(folder)) return DeviceMount::kAbsent;
  struct stat root{};
  struct stat node{};
  struct statvfs filesystem{};
  if (stat(folder.c_str(), &root) != 0 || stat(device.c_str(), &node) != 0 ||
      statvfs(folder.c_str(), &filesystem) != 0) {
    return SystemError("look at " + folder, errno);
  }
  // Btrfs makes a device number of its own up.
  if (major(root.st_dev) != 0 && root.st_dev != node.st_rdev) {
    return Error{fmt::format("{} is a mount of another device than {}", folder, device)};
  }
  return (filesystem.f_flag & ST_RDONLY) != 0 ? DeviceMount::kReadOnly : DeviceMount::kWritable;
}

std::vector<std::string> UnusedDeviceMounts(const PathSettings& paths) {
  Result<std::vector<std::string>> names = ListFolder(DeviceMountsFolder(paths));
  if (!names) return {};
  std::erase_if(*names, std::bind_front(DeviceMounts::IsBoundByAPod, paths));
  return *names;
}

}  // namespace

std::string LocalVolumesFolder(const PathSettings& paths, const PodUid& uid) {
  return PodFolder(paths, uid) + "/volumes/kubernetes.io~local-volume";
}

void DeviceMounts::Unlock::operator()(DeviceMounts* mounts) const {
  mounts->locked_.erase(name);
  mounts->unlocked_.Notify();
}

DeviceMounts::DeviceMounts(Loop& loop, const PathSettings& paths, MountTools& tools)
    : loop_(loop), paths_(paths), tools_(tools), unlocked_(loop), retry_(loop, [this] {
        tasks_.Spawn(ReleaseUnused({}));
      }) {}

Task<DeviceMounts::Lock> DeviceMounts::Acquire(std::string name) {
  while (!locked_.insert(name).second) co_await unlocked_.Wait();
  Unlock unlock{std::move(name)};
  co_return Lock(this, std::move(unlock));
}

Task<Result<std::string>> DeviceMounts::Mount(const PersistentVolume& volume, bool read_only, JobProgress& progress) {
  const auto& local = std::get<LocalVolume>(volume.source);
  const std::string folder = DeviceMountsFolder(paths_) + "/" + volume.name;
  std::vector<std::string> options = volume.mount_options;
  if (read_only) options.emplace_back("ro");
  read_only = std::ranges::count(options, "ro") > 0;
  auto look = [folder, device = local.path] { return LookAtDeviceMount(folder, device); };
  const Result<DeviceMount> there = co_await Offload(loop_, std::move(look));
  if (!there) co_return there.error();
  if (*there == DeviceMount::kWritable || (*there == DeviceMount::kReadOnly && read_only)) co_return folder;

  std::string type;
  if (*there == DeviceMount::kReadOnly) {
    // A reader came first. Its own bind stays read-only.
    options.insert(options.begin(), {"remount", "rw"});
  } else {
    const Result<std::string> prepared = co_await PrepareFilesystem(loop_, tools_, local, read_only, progress);
    if (!prepared) co_return prepared.error();
    type = *prepared;
  }
  progress.Say(fmt::format("`mount {}` has not ended yet", local.path));
  const Status mounted = co_await tools_.Mount(type, std::move(options), local.path, folder);
  if (!mounted) co_return mounted.error();
  co_return folder;
}

bool DeviceMounts::IsBoundByAPod(const PathSettings& paths, const std::string& name) {
  const Result<std::vector<std::string>> pods = ListFolder(PodsFolder(paths));
  if (!pods) return !pods.Is(Code::kNotFound);
  return std::ranges::any_of(
      *pods, [&](const std::string& uid) { return IsMountPoint(LocalVolumesFolder(paths, PodUid(uid)) + "/" + name); });
}

Task<> DeviceMounts::ReleaseUnused(std::vector<std::string> awaited) {
  auto list = [paths = paths_] { return UnusedDeviceMounts(paths); };
  const std::vector<std::string> unused = co_await Offload(loop_, std::move(list));
  std::vector<Task<>> own;
  for (const std::string& name : unused) {
    if (std::ranges::count(awaited, name) > 0) {
      own.push_back(Release(name));
    } else {
      tasks_.Spawn(Release(name));
    }
  }
  if (!own.empty()) co_await WhenAll(loop_, std::move(own));
}

Task<> DeviceMounts::Release(std::string name) {
  if (locked_.contains(name)) co_return retry_.StartNoLaterThan(loop_.Now() + kReleaseRetry);
  const Lock lock = co_await Acquire(name);
  auto look = [paths = paths_, name] { return IsBoundByAPod(paths, name); };
  const bool used = co_await Offload(loop_, std::move(look));
  if (used) co_return;
  const Status removed = co_await tools_.UnmountAndRemove(DeviceMountsFolder(paths_) + "/" + name);
  if (removed) co_return;
  log::Warn("local volume {} stays mounted for now: {}", name, removed.error().message);
  retry_.StartNoLaterThan(loop_.Now() + kReleaseRetry);
}

}  // namespace podloop
