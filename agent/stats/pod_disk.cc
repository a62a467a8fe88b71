#include "agent/stats/pod_disk.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <filesystem>

#include "base/files.h"
#include "runtime/spec/pod_paths.h"

namespace podloop {
namespace {

constexpr std::string_view kDeletedSuffix = " (deleted)";

bool IsAtOrBelow(std::string_view path, std::string_view folder) {
  if (folder.ends_with('/')) folder.remove_suffix(1);
  return path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/');
}

// `path` is as a container sees it. Null if it lies in a writable layer.
const Volume* VolumeHolding(const Pod& pod, std::string_view path) {
  const VolumeMount* deepest = nullptr;
  for (const Container& container : pod.spec.containers) {
    for (const VolumeMount& mount : container.mounts) {
      const bool deeper = deepest == nullptr || mount.mount_path.size() > deepest->mount_path.size();
      if (deeper && IsAtOrBelow(path, mount.mount_path)) deepest = &mount;
    }
  }
  if (deepest == nullptr) return nullptr;
  const auto volume = std::ranges::find(pod.spec.volumes, deepest->name, &Volume::name);
  return volume != pod.spec.volumes.end() ? &*volume : nullptr;
}

// The part that a deleted file counts towards. Null if it is in memory or in a volume that is not scratch space.
TreeUsage* PartHolding(PodDisk& disk, const Pod& pod, std::string_view path) {
  const Volume* volume = VolumeHolding(pod, path);
  if (volume == nullptr) return IsAtOrBelow(path, "/dev") || path.starts_with("/memfd:") ? nullptr : &disk.layers[""];
  const auto* empty_dir = std::get_if<EmptyDirVolume>(&volume->source);
  return empty_dir != nullptr && !empty_dir->in_memory ? &disk.volumes[volume->name] : nullptr;
}

std::optional<VolumeUsage> MeasureWrittenVolume(const std::string& path, const std::string& name) {
  const auto used = MeasureTree(path);
  struct statvfs disk{};
  if (!used || statvfs(path.c_str(), &disk) != 0) return std::nullopt;
  const auto bytes = [&](fsblkcnt_t blocks) { return static_cast<int64_t>(uint64_t{blocks} * disk.f_frsize); };
  return VolumeUsage{
      .volume = name,
      .bytes = {{bytes(disk.f_blocks), used->bytes, bytes(disk.f_bavail)}},
      .inodes = {{static_cast<int64_t>(disk.f_files), used->inodes, static_cast<int64_t>(disk.f_ffree)}}};
}

}  // namespace

void PodDisk::Add(TreeUsage& part, const TreeUsage& more) {
  for (TreeUsage* sum : {&part, &total}) {
    sum->bytes += more.bytes;
    sum->inodes += more.inodes;
  }
}

PodDisk MeasureFolders(const PathSettings& paths, const Pod& pod) {
  PodDisk disk;
  for (const Volume& volume : pod.spec.volumes) {
    if (std::holds_alternative<FilesVolume>(volume.source)) {
      if (auto usage = MeasureWrittenVolume(VolumePath(paths, pod.uid, volume), volume.name))
        disk.written.push_back(std::move(*usage));
    }
    const auto* empty_dir = std::get_if<EmptyDirVolume>(&volume.source);
    if (empty_dir == nullptr) continue;
    const auto usage = MeasureTree(VolumePath(paths, pod.uid, volume));
    if (usage && empty_dir->in_memory) disk.volumes[volume.name] = *usage;
    if (usage && !empty_dir->in_memory) disk.Add(disk.volumes[volume.name], *usage);
  }
  for (const Container& container : pod.spec.containers) {
    for (const std::string& folder :
         {PodLogFolder(paths, pod) + "/" + container.name, TerminationFolder(paths, pod.uid, container.name)}) {
      if (const auto usage = MeasureTree(folder)) disk.Add(disk.logs[container.name], *usage);
    }
  }
  if (struct stat hosts{}; lstat(HostsFile(paths, pod.uid).c_str(), &hosts) == 0) {
    disk.total.bytes += hosts.st_blocks * S_BLKSIZE;
    ++disk.total.inodes;
  }
  return disk;
}

void AddDeletedFiles(PodDisk& disk, const Pod& pod, const std::set<int>& pids) {
  std::set<std::pair<dev_t, ino_t>> counted;
  for (const int pid : pids) {
    const std::string folder = fmt::format("/proc/{}/fd", pid);
    const auto descriptors = ListFolder(folder);
    if (!descriptors) continue;
    for (const std::string& descriptor : *descriptors) {
      // The name comes first, since a stat could hang on a dead network mount.
      const std::string link = fmt::format("{}/{}", folder, descriptor);
      std::error_code closed;
      const std::string path = std::filesystem::read_symlink(link, closed);
      TreeUsage* part = path.ends_with(kDeletedSuffix) ? PartHolding(disk, pod, path) : nullptr;
      struct stat file{};
      if (part == nullptr || stat(link.c_str(), &file) != 0 || !S_ISREG(file.st_mode) || file.st_nlink > 0) continue;
      if (counted.emplace(file.st_dev, file.st_ino).second) disk.Add(*part, {file.st_blocks * S_BLKSIZE, 1});
    }
  }
}

}  // namespace podloop
