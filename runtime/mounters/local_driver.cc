#include "runtime/mounters/local_driver.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <cerrno>

#include "runtime/mounters/raw_devices.h"
#include "runtime/spec/pod_paths.h"
#include "runtime/volumes/mount_table.h"
#include "runtime/volumes/volumes.h"

namespace podloop {
namespace {

enum class LocalState { kBound, kFolder, kDevice };

const LocalVolume& LocalOf(const VolumeRequest& request) {
  return std::get<LocalVolume>(request.claim.persistent->source);
}

Result<LocalState> LookAtLocal(const std::string& path, const std::string& target) {
  if (IsMountPoint(target)) return LocalState::kBound;
  struct stat there{};
  if (stat(path.c_str(), &there) != 0) return SystemError("local.path " + path, errno);
  if (S_ISDIR(there.st_mode)) return LocalState::kFolder;
  if (S_ISBLK(there.st_mode)) return LocalState::kDevice;
  return Error{"local.path " + path + " is neither a folder nor a block device", Code::kInvalid};
}

// Returns the names of the volumes.
Result<std::vector<std::string>> UnbindAll(const PathSettings& paths, const PodUid& uid) {
  if (const Status unmapped = UnmapLocalDevices(paths, uid); !unmapped) return unmapped.error();
  const Result<std::vector<std::string>> targets = PathsIn(LocalVolumesFolder(paths, uid));
  if (!targets) return targets.error();
  std::vector<std::string> names;
  for (const std::string& target : *targets) {
    Status status = IsMountPoint(target) ? DetachMounts(target, PodFolder(paths, uid)) : Status();
    if (status) status = RemoveMountPoint(target);
    if (!status) return status.error();
    names.push_back(target.substr(target.rfind('/') + 1));
  }
  return names;
}

}  // namespace

bool LocalDriver::Serves(const VolumeRequest& request) const {
  return request.claim.persistent && std::holds_alternative<LocalVolume>(request.claim.persistent->source);
}

Task<Result<BoundVolume>> LocalDriver::SetUp(VolumeRequest request) {
  const std::string& path = LocalOf(request).path;
  if (!path.starts_with('/')) co_return Error{"local.path must be an absolute path", Code::kInvalid};
  BoundVolume claim = request.claim;
  MountJobs::SetUpWork work =
      std::bind_front(claim.IsBlock() ? &LocalDriver::SetUpRaw : &LocalDriver::SetUpFolder, this, request);
  const MountJobs::Place place = co_await jobs_.SetUp(request.pod->uid, claim.persistent->name, path, std::move(work));
  if (!place) co_return place.error();
  claim.host_path = *place;
  claim.selinux_relabel = !claim.IsBlock();
  // What is used where it lies gets its fsGroup from the host.
  claim.honours_fs_group = claim.honours_fs_group && place->path == path;
  co_return claim;
}

Task<MountJobs::Place> LocalDriver::SetUpRaw(VolumeRequest request, JobProgress& progress) {
  progress.Say(LocalOf(request).path + " does not answer");
  auto map = [paths = paths_, request] {
    return MapLocalDevice(paths, request.pod->uid, request.claim.persistent->name, LocalOf(request).path);
  };
  const Result<std::string> link = co_await Offload(loop_, std::move(map));
  if (!link) co_return link.error();
  co_return HostPathVolume{*link, HostPathType::kBlockDevice};
}

Task<MountJobs::Place> LocalDriver::SetUpFolder(VolumeRequest request, JobProgress& progress) {
  const PersistentVolume& volume = *request.claim.persistent;
  const std::string& path = LocalOf(request).path;
  const std::string target = LocalVolumesFolder(paths_, request.pod->uid) + "/" + volume.name;
  progress.Say(path + " does not answer");
  auto look = [path, target] { return LookAtLocal(path, target); };
  const Result<LocalState> state = co_await Offload(loop_, std::move(look));
  if (!state) co_return state.error();
  if (*state == LocalState::kBound) co_return HostPathVolume{target, HostPathType::kDirectory};
  if (*state == LocalState::kFolder && volume.mount_options.empty())
    co_return HostPathVolume{path, HostPathType::kDirectory};

  progress.Say(path + " is being set up for another pod");
  const Outcome<DeviceMounts::Lock> lock =
      co_await Unless(loop_, progress.AwaitAbandoned(), devices_.Acquire(volume.name));
  if (!lock) co_return Error{"the pod has ended"};
  Result<std::string> source = path;
  if (*state == LocalState::kDevice) source = co_await devices_.Mount(volume, IsOnlyRead(request), progress);
  if (!source) co_return source.error();
  const Status bound = co_await Bind(request, *source, target, progress);
  if (!bound) co_return bound.error();
  co_return HostPathVolume{target, HostPathType::kDirectory};
}

// Ownership comes first, so that the bind shows that it is done.
Task<Status> LocalDriver::Bind(const VolumeRequest& request, std::string source, std::string target,
                               JobProgress& progress) {
  const PersistentVolume& volume = *request.claim.persistent;
  std::vector<std::string> options = volume.mount_options;
  options.insert(options.begin(), "bind");
  if (IsOnlyRead(request)) {
    options.emplace_back("ro");
  } else if (request.pod->spec.security.fs_group) {
    progress.Say("its files are being given to the pod's fsGroup");
    auto give = [paths = paths_, name = volume.name, source, pod = request.pod] {
      // As with the kubelet, files are not taken from a pod that is using them.
      return DeviceMounts::IsBoundByAPod(paths, name) ? Status() : ApplyFsGroup(source, pod->spec.security);
    };
    const Status given = co_await Offload(loop_, std::move(give));
    if (!given) co_return given;
  }
  progress.Say(fmt::format("`mount -o bind {}` has not ended yet", source));
  co_return co_await tools_.Mount("", std::move(options), std::move(source), std::move(target));
}

Task<Status> LocalDriver::TearDown(PodUid uid) {
  return jobs_.TearDown(uid, std::bind_front(&LocalDriver::Release, this, uid));
}

Task<Status> LocalDriver::Release(PodUid uid) {
  auto unbind = [paths = paths_, uid] { return UnbindAll(paths, uid); };
  Result<std::vector<std::string>> names = co_await Offload(loop_, std::move(unbind));
  if (!names) co_return names.error();
  // For every pod, since an earlier agent may have ended between the two steps.
  co_await devices_.ReleaseUnused(std::move(*names));
  co_return {};
}

}  // namespace podloop
