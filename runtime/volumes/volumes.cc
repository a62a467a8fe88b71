#include "runtime/volumes/volumes.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "api/fields.h"
#include "api/pod_facts.h"
#include "runtime/spec/pod_paths.h"
#include "runtime/spec/resources.h"
#include "runtime/volumes/host_paths.h"
#include "runtime/volumes/late_sockets.h"
#include "runtime/volumes/tree.h"

namespace podloop {
namespace {

Status MakeVolumeFolder(const std::string& folder) {
  const Status made = MakeFolders(ParentOf(folder), 0755);
  return made ? MakeFolders(folder, 0777) : made;
}

bool HasSwap() {
  // The first line is a heading.
  const auto swaps = ReadFile("/proc/swaps");
  return swaps && std::ranges::count(*swaps, '\n') > 1;
}

bool IsBidirectional(const Pod& pod, const Volume& volume) {
  return std::ranges::any_of(pod.spec.containers, [&](const Container& container) {
    return std::ranges::any_of(container.mounts, [&](const VolumeMount& mount) {
      return mount.name == volume.name && mount.propagation == Propagation::kBidirectional;
    });
  });
}

// The mark that says that ownership has been set. It is never set twice, since a container may have changed it since.
std::string ReadyMark(const Pod& pod, std::string_view plugin, const Volume& volume, const PathSettings& paths) {
  return fmt::format("{}/plugins/kubernetes.io~{}/{}/ready", PodFolder(paths, pod.uid), plugin, volume.name);
}

Status PutMark(const std::string& mark) {
  const Status made = MakeFolders(ParentOf(mark), 0750);
  return made ? WriteFile(mark, "", 0644) : made;
}

Status MountEmptyDir(const Pod& pod, const EmptyDirVolume& volume, const std::string& folder, int64_t tmpfs_bytes) {
  if (!volume.huge_page_size) return MountMemory(folder, {tmpfs_bytes});
  const Result<int64_t> page = HugePageBytes(pod.spec, volume);
  return page ? MountHugePages(folder, *page) : page.error();
}

Status SetUpEmptyDir(const Pod& pod, const VolumeWork& work, const EmptyDirVolume& volume, const PathSettings& paths) {
  const bool in_memory = volume.in_memory;
  const std::string folder = VolumePath(paths, pod.uid, *work.volume);
  const std::string mark = ReadyMark(pod, "empty-dir", *work.volume, paths);
  if (PathExists(mark)) {
    if (in_memory ? IsMountPoint(folder) : PathExists(folder)) return {};
    if (auto unmarked = RemoveTree(mark); !unmarked) return unmarked;
  }
  Status status = MakeVolumeFolder(folder);
  if (status && in_memory && !IsMountPoint(folder)) status = MountEmptyDir(pod, volume, folder, work.tmpfs_bytes);
  if (status && pod.spec.security.fs_group) status = GiveTreeToGroup(folder, *pod.spec.security.fs_group, 0660);
  return status ? PutMark(mark) : status;
}

Status SetUpClaim(const Pod& pod, const VolumeWork& work, const PathSettings& paths) {
  const BoundVolume& claim = work.claim;
  const PodSecurity& security = pod.spec.security;
  if (auto there = SetUpHostPath(pod.uid, claim.host_path, paths); !there) return there;
  if (!security.fs_group || !claim.honours_fs_group || claim.read_only) return {};
  const std::string mark = ReadyMark(pod, "local-volume", *work.volume, paths);
  const std::string bound_at = PodFolder(paths, pod.uid) + "/volumes/kubernetes.io~local-volume/";
  const bool set_up_by_kubelet = PathExists(claim.persistent ? bound_at + claim.persistent->name : bound_at);
  if (set_up_by_kubelet || PathExists(mark)) return {};
  if (auto given = ApplyFsGroup(claim.host_path.path, security); !given) return given;
  return PutMark(mark);
}

Status SetUpFiles(const Pod& pod, const VolumeWork& work, const FilesVolume& files, const PathSettings& paths) {
  const std::string folder = VolumePath(paths, pod.uid, *work.volume);
  if (work.stale) return HasVersion(folder) ? Status() : *work.stale;
  Status status = MakeVolumeFolder(folder);
  if (status && files.kind != FilesVolume::Kind::kConfigMap && !IsMountPoint(folder))
    status = MountMemory(folder, MemoryOf(pod, files, work.tmpfs_bytes));
  return status ? WriteAtomically(folder, work.version) : status;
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

MemoryMount MemoryOf(const Pod& pod, const FilesVolume& files, int64_t size_bytes) {
  // A kubelet that takes the node back cannot unmount ramfs, so a cluster's pod gets it only where there is swap. No
  // kubelet runs a static pod that has a Secret, so that one is also safe from swap that is switched on later.
  return {size_bytes, HoldsSecrets(files) && (pod.IsStatic() || HasSwap())};
}

Status ApplyFsGroup(const std::string& folder, const PodSecurity& security) {
  if (!security.fs_group) return {};
  constexpr mode_t kWanted = S_ISGID | 0770;
  struct stat root{};
  const bool done = security.fs_group_on_root_mismatch && stat(folder.c_str(), &root) == 0 &&
                    root.st_gid == *security.fs_group && (root.st_mode & kWanted) == kWanted;
  return done ? Status() : GiveTreeToGroup(folder, *security.fs_group, 0660);
}

Status SetUpVolume(const Pod& pod, const VolumeWork& work, const PathSettings& paths) {
  const auto& source = work.volume->source;
  if (const auto* host_path = std::get_if<HostPathVolume>(&source)) {
    const Status there = SetUpHostPath(pod.uid, *host_path, paths);
    if (there && MayComeLate(*work.volume)) CoverStandIns(pod, *work.volume, paths);
    return there;
  }
  // The runtime mounts it.
  if (std::holds_alternative<ImageVolume>(source)) return {};
  if (IsBidirectional(pod, *work.volume)) {
    if (auto marked = PutMark(BidirectionalMarks(paths, pod.uid) + "/" + work.volume->name); !marked) return marked;
  }
  if (const auto* empty = std::get_if<EmptyDirVolume>(&source)) return SetUpEmptyDir(pod, work, *empty, paths);
  if (const auto* files = std::get_if<FilesVolume>(&source)) return SetUpFiles(pod, work, *files, paths);
  if (!work.claim.host_path.path.empty()) return SetUpClaim(pod, work, paths);
  return Error{"podloop has no driver for this kind of volume", Code::kUnimplemented};
}

}  // namespace podloop
