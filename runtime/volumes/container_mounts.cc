#include "runtime/volumes/container_mounts.h"

#include <sys/stat.h>

#include <cerrno>
#include <filesystem>

#include "api/fields.h"
#include "base/mount_sharing.h"
#include "runtime/spec/pod_paths.h"
#include "runtime/volumes/host_paths.h"
#include "runtime/volumes/late_sockets.h"
#include "runtime/volumes/mount_points.h"
#include "runtime/volumes/mount_table.h"
#include "runtime/volumes/not_folders.h"
#include "runtime/volumes/sub_paths.h"
#include "runtime/volumes/volumes.h"

namespace podloop {
namespace {

enum class Mounted { kAsAsked, kEmptyFile, kNot };

class MountPreparer {
 public:
  MountPreparer(const Pod& pod, const PathSettings& paths)
      : pod_(pod), paths_(paths), pod_folder_(PodFolder(paths, pod.uid)) {}

  // It is not looked into: a file server that is away would hold up all of the pod's work on the host.
  bool IsDriversMount(const HostPathVolume* place) const {
    return place != nullptr && place->path.starts_with(pod_folder_ + "/volumes/") && IsMountPoint(place->path);
  }

  Status CheckVolume(const Volume& volume, const HostPathVolume* host_path) const {
    if (IsDriversMount(host_path)) return {};
    if (host_path != nullptr) return SetUpHostPath(pod_.uid, *host_path, paths_);
    const std::string folder = VolumePath(paths_, pod_.uid, volume);
    const bool there = std::holds_alternative<FilesVolume>(volume.source) ? HasVersion(folder) : PathExists(folder);
    return there ? Status() : Error{"it has been removed from the pod's folder, and is to be set up again"};
  }

  Result<Mounted> WholeHostPath(const Volume& volume, const std::string& stand_in, cri::Mount& mount) const {
    const std::string path = mount.host_path;
    struct stat there{};
    if (stat(path.c_str(), &there) == 0) {
      if (S_ISDIR(there.st_mode)) return Mounted::kAsAsked;
      // The runtime makes a folder of a path that has gone by the time it looks, but not of a link's target.
      mount.host_path = fmt::format("{}/host-paths/{}", pod_folder_, volume.name);
      return OrError(EnsureLink(std::filesystem::path("/") / path, mount.host_path), Mounted::kAsAsked);
    }
    if (errno != ENOENT) return SystemError("hostPath " + path, errno);
    if (lstat(path.c_str(), &there) == 0) return Error{path + " is a link to nothing", Code::kNotFound};
    const Belongs belongs = WasNoFolder(paths_, path) ? Belongs::kFile : BelongsByName(path);
    if (belongs == Belongs::kSocketOrLock && MayComeLate(volume)) return MountEmptyFile(stand_in, mount);
    if (belongs != Belongs::kFolder) return Awaited(path);
    return OrError(MakeFolders(path, 0755), Mounted::kAsAsked);
  }

  Result<Mounted> SubPath(const SubPathMount& sub_path, bool on_host) const {
    const std::string path = sub_path.volume_path + "/" + sub_path.sub_path;
    auto source = OpenSubPath(sub_path.volume_path, sub_path.sub_path, IfMissing::kFail);
    struct stat there{};
    if (source.Is(Code::kNotFound)) {
      // The target has the kind of what was last bound to it, even after a reboot.
      const bool was_no_folder = (lstat(sub_path.target.c_str(), &there) == 0 && !S_ISDIR(there.st_mode)) ||
                                 (on_host && WasNoFolder(paths_, path));
      if (was_no_folder || BelongsByName(path) != Belongs::kFolder) return Awaited("the sub-path");
      if (on_host && !PathExists(sub_path.volume_path)) {
        if (WasNoFolder(paths_, sub_path.volume_path)) return Awaited("the volume");
        if (auto made = MakeFolders(sub_path.volume_path, 0755); !made) return Reworded(made.error(), kNoVolume);
      }
      source = OpenSubPath(sub_path.volume_path, sub_path.sub_path, IfMissing::kMakeSubPath);
    }
    if (!source) return source.error();
    if (on_host && fstat(source->get(), &there) == 0) NoteKindOfPath(paths_, path, S_ISDIR(there.st_mode));
    return OrError(BindSubPath(*source, sub_path.target, pod_folder_), Mounted::kAsAsked);
  }

  Result<Mounted> Key(const SubPathMount& sub_path, const FilesVolume& files) const {
    const std::string key = CleanRelativePath(sub_path.sub_path);
    // "." and "..data" name the volume's own layout.
    const std::string inside = key.empty() || key.starts_with("..") ? "./" + key : "..data/" + key;
    const auto source = OpenSubPath(sub_path.volume_path, inside, IfMissing::kFail);
    if (source) {
      return OrError(key.empty() ? BindSubPath(*source, sub_path.target, pod_folder_)
                                 : BindCopy(*source, sub_path.target, pod_folder_, MemoryOf(pod_, files, 0)),
                     Mounted::kAsAsked);
    }
    if (!source.Is(Code::kNotFound)) return source.error();
    // The last instance's copy goes with its key.
    if (IsMountPoint(sub_path.target)) std::ignore = DetachMounts(sub_path.target, pod_folder_);
    if (IsOptional(files, key)) return Mounted::kNot;
    return Error{"the volume has no file of that name", Code::kNotFound};
  }

 private:
  static constexpr const char* kNoVolume = "the volume is missing and cannot be made";

  static Result<Mounted> OrError(const Status& status, Mounted mounted) {
    if (!status) return status.error();
    return mounted;
  }

  static Error Awaited(std::string_view what) {
    return {fmt::format("{} is missing, and a file, socket or device belongs there; to mount a folder, make one", what),
            Code::kNotFound};
  }

  Result<Mounted> MountEmptyFile(const std::string& stand_in, cri::Mount& mount) const {
    mount = {.container_path = mount.container_path, .host_path = stand_in, .read_only = true};
    // The runtime refuses propagation from a private mount.
    if (const auto holder = MountHolding("/proc/self", ResolvedPath(pod_folder_)); holder && holder->peer_group != 0) {
      mount.propagation = Propagation::kHostToContainer;
    }
    return OrError(MakeStandIn(stand_in, pod_folder_), Mounted::kEmptyFile);
  }

  const Pod& pod_;
  const PathSettings& paths_;
  std::string pod_folder_;
};

const HostPathVolume* HostPathOf(const ContainerPlan& plan, const std::string& volume) {
  const auto found = plan.host_paths.find(volume);
  return found == plan.host_paths.end() ? nullptr : &found->second;
}

const Volume& VolumeNamed(const Pod& pod, const std::string& name) {
  return *std::ranges::find(pod.spec.volumes, name, &Volume::name);
}

Result<Mounted> PrepareMount(const Pod& pod, const Container& container, size_t index, const PathSettings& paths,
                             ContainerPlan& plan) {
  const MountPreparer preparer(pod, paths);
  const Volume& volume = VolumeNamed(pod, container.mounts[index].name);
  if (std::holds_alternative<ImageVolume>(volume.source)) return Mounted::kAsAsked;
  const HostPathVolume* host_path = HostPathOf(plan, volume.name);
  if (auto there = preparer.CheckVolume(volume, host_path); !there) return VolumeError(pod, volume, there.error());
  cri::Mount& mount = plan.config.mounts[index];
  const auto sub_path = std::ranges::find(plan.sub_paths, mount.host_path, &SubPathMount::target);
  if (sub_path == plan.sub_paths.end()) {
    if (host_path == nullptr || preparer.IsDriversMount(host_path)) return Mounted::kAsAsked;
    const auto mounted =
        preparer.WholeHostPath(volume, SubPathTarget(paths, pod.uid, volume.name, container.name, index), mount);
    return mounted ? mounted : VolumeError(pod, volume, mounted.error());
  }
  const auto* files = std::get_if<FilesVolume>(&volume.source);
  auto mounted = files != nullptr ? preparer.Key(*sub_path, *files) : preparer.SubPath(*sub_path, host_path != nullptr);
  if (mounted) return mounted;
  return InField({fmt::format(R"(failed to prepare subPath for volumeMount "{}" of container "{}": {})", volume.name,
                              container.name, mounted.error().message)},
                 fmt::format("{}.volumeMounts[{}]", FieldOf(pod, container), index));
}

}  // namespace

Result<std::vector<std::string>> PrepareMounts(const Pod& pod, const Container& container, const PathSettings& paths,
                                               ContainerPlan& plan) {
  // First, since a FileOrCreate may lie in one. A failure shows again below.
  for (const auto& [name, host_path] : plan.host_paths) {
    if (host_path.type == HostPathType::kDirectoryOrCreate) std::ignore = EnsureHostPath(host_path);
  }
  const std::string pod_folder = PodFolder(paths, pod.uid);
  std::vector<std::string> warnings;
  std::vector<NestedMount> nested;
  std::vector<cri::Mount> kept;
  for (size_t i = 0; i < plan.config.mounts.size(); ++i) {
    Result<Mounted> mounted = Mounted::kAsAsked;
    if (i < container.mounts.size()) mounted = PrepareMount(pod, container, i, paths, plan);
    if (!mounted) return mounted.error();
    if (*mounted == Mounted::kNot) continue;
    const cri::Mount& mount = kept.emplace_back(plan.config.mounts[i]);
    if (*mounted == Mounted::kEmptyFile) {
      warnings.push_back(
          fmt::format(R"(the socket or lock of volume "{}" is missing, so {} is an empty file until it comes)",
                      container.mounts[i].name, mount.container_path));
    }
    const bool image = !mount.image_id.empty();
    const bool own = !image && i < container.mounts.size() && HostPathOf(plan, container.mounts[i].name) == nullptr;
    // An image is mounted as a folder.
    nested.push_back({mount.container_path, image ? pod_folder : mount.host_path, mount.read_only, own});
  }
  plan.config.mounts = std::move(kept);
  nested.push_back({.container_path = container.termination_message_path});
  MakeMountPoints(std::move(nested));
  return warnings;
}

}  // namespace podloop
