#include "runtime/volumes/volumes.h"

#include <sys/stat.h>

#include <cerrno>

#include "api/pod_facts.h"
#include "runtime/spec/fields.h"
#include "runtime/spec/pod_paths.h"
#include "runtime/volumes/host_paths.h"
#include "runtime/volumes/mounts.h"
#include "runtime/volumes/tree.h"

namespace podloop {
namespace {

Status MakeVolumeFolder(const std::string& folder, bool in_memory, int64_t tmpfs_bytes) {
  Status status = MakeFolders(ParentOf(folder), 0755);
  if (status) status = MakeFolders(folder, 0777);
  return status && in_memory && !IsMountPoint(folder) ? MountTmpfs(folder, tmpfs_bytes) : status;
}

// The mark that says that ownership has been set. It is never set twice, since a container may have changed it since.
std::string ReadyMark(const Pod& pod, std::string_view plugin, const Volume& volume, const PathSettings& paths) {
  return fmt::format("{}/plugins/kubernetes.io~{}/{}/ready", PodFolder(paths, pod.uid), plugin, volume.name);
}

Status PutMark(const std::string& mark) {
  const Status made = MakeFolders(ParentOf(mark), 0750);
  return made ? WriteFile(mark, "", 0644) : made;
}

Status SetUpEmptyDir(const Pod& pod, const VolumeWork& work, bool in_memory, const PathSettings& paths) {
  const std::string folder = VolumePath(paths, pod.uid, *work.volume);
  const std::string mark = ReadyMark(pod, "empty-dir", *work.volume, paths);
  if (PathExists(mark)) {
    if (in_memory ? IsMountPoint(folder) : PathExists(folder)) return {};
    if (auto unmarked = RemoveTree(mark); !unmarked) return unmarked;
  }
  Status status = MakeVolumeFolder(folder, in_memory, work.tmpfs_bytes);
  if (status && pod.spec.security.fs_group) status = GiveTreeToGroup(folder, *pod.spec.security.fs_group, 0660);
  return status ? PutMark(mark) : status;
}

bool RootMatches(const std::string& path, int64_t group) {
  constexpr mode_t kWanted = S_ISGID | 0770;
  struct stat root{};
  return stat(path.c_str(), &root) == 0 && root.st_gid == group && (root.st_mode & kWanted) == kWanted;
}

Status SetUpClaim(const Pod& pod, const VolumeWork& work, const PathSettings& paths) {
  const BoundVolume& claim = work.claim;
  const PodSecurity& security = pod.spec.security;
  if (auto there = EnsureHostPath(claim.host_path); !there) return there;
  if (!security.fs_group || !claim.honours_fs_group || claim.read_only) return {};
  const std::string mark = ReadyMark(pod, "local-volume", *work.volume, paths);
  const bool set_up_by_kubelet = PathExists(PodFolder(paths, pod.uid) + "/volumes/kubernetes.io~local-volume");
  if (set_up_by_kubelet || PathExists(mark)) return {};
  if (!security.fs_group_on_root_mismatch || !RootMatches(claim.host_path.path, *security.fs_group)) {
    if (auto given = GiveTreeToGroup(claim.host_path.path, *security.fs_group, 0660); !given) return given;
  }
  return PutMark(mark);
}

Status SetUpFiles(const Pod& pod, const VolumeWork& work, const FilesVolume& files, const PathSettings& paths) {
  const std::string folder = VolumePath(paths, pod.uid, *work.volume);
  if (work.stale) return HasVersion(folder) ? Status() : *work.stale;
  const Status made = MakeVolumeFolder(folder, files.kind != FilesVolume::Kind::kConfigMap, work.tmpfs_bytes);
  return made ? WriteAtomically(folder, work.version) : made;
}

// The entries `depth` levels below `folder`. No link is followed and no mount entered on the way there.
std::vector<std::string> EntriesBelow(const std::string& folder, int depth) {
  if (depth == 0) return {folder};
  std::vector<std::string> paths;
  struct stat there{};
  if (lstat(folder.c_str(), &there) != 0 || !S_ISDIR(there.st_mode) || IsMountPoint(folder)) return paths;
  if (const auto names = ListFolder(folder)) {
    for (const std::string& name : *names) {
      std::ranges::move(EntriesBelow(fmt::format("{}/{}", folder, name), depth - 1), std::back_inserter(paths));
    }
  }
  return paths;
}

bool IsAgentsMount(const std::string& volume_folder) {
  const std::string plugin = ParentOf(volume_folder);
  if (plugin.ends_with("/kubernetes.io~local-volume")) return true;
  for (const std::string_view kind : {"empty-dir", "secret", "downward-api", "projected"}) {
    if (plugin.ends_with(fmt::format("/kubernetes.io~{}", kind))) return IsTmpfs(volume_folder);
  }
  return false;
}

}  // namespace

int64_t TmpfsBytes(const Pod& pod, const Volume& volume, const NodeFacts& node) {
  const auto* empty_dir = std::get_if<EmptyDirVolume>(&volume.source);
  const Quantity own = empty_dir != nullptr ? empty_dir->size_limit.value_or(Quantity()) : Quantity();
  int64_t least = 0;
  for (const Quantity& limit : {own, AmountOf(TotalLimits(pod.spec), "memory"), AmountOf(node.allocatable, "memory")}) {
    if (limit.Value() > 0 && (least == 0 || limit.Value() < least)) least = limit.Value();
  }
  return least;
}

Error VolumeError(const Pod& pod, const Volume& volume, Error cause) {
  cause.message = fmt::format("MountVolume.SetUp failed for volume \"{}\" : {}", volume.name, cause.message);
  cause.reason = Reason::kFailedMount;
  return InField(std::move(cause), FieldOf(pod, volume));
}

Status SetUpVolume(const Pod& pod, const VolumeWork& work, const PathSettings& paths) {
  const auto& source = work.volume->source;
  if (const auto* host_path = std::get_if<HostPathVolume>(&source)) return EnsureHostPath(*host_path);
  if (const auto* empty = std::get_if<EmptyDirVolume>(&source))
    return SetUpEmptyDir(pod, work, empty->in_memory, paths);
  if (const auto* files = std::get_if<FilesVolume>(&source)) return SetUpFiles(pod, work, *files, paths);
  if (std::holds_alternative<ClaimVolume>(source)) return SetUpClaim(pod, work, paths);
  return Error{"podloop does not run this kind of volume", Code::kUnimplemented};
}

Status TearDownVolumes(const PodUid& uid, const PathSettings& paths) {
  Status first_failure;
  const auto note = [&](const Status& status) {
    if (first_failure) first_failure = status;
  };
  // Sorted, so the sub-paths go before the volumes that they hold on to.
  for (const std::string& part : EntriesBelow(PodFolder(paths, uid), 1)) {
    if (part.ends_with("/volume-subpaths")) {
      for (const std::string& target : EntriesBelow(part, 3)) note(Unmount(target));
    } else if (part.ends_with("/volumes")) {
      for (const std::string& folder : EntriesBelow(part, 2)) {
        if (IsMountPoint(folder) && IsAgentsMount(folder)) note(Unmount(folder));
      }
    } else if (!part.ends_with("/plugins")) {
      continue;
    }
    note(RemoveTree(part));
  }
  return first_failure;
}

}  // namespace podloop
