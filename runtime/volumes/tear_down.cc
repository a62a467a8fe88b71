#include "runtime/volumes/tear_down.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "api/reason.h"
#include "runtime/spec/pod_paths.h"
#include "runtime/volumes/mount_table.h"
#include "runtime/volumes/mounts.h"
#include "runtime/volumes/tree.h"

namespace podloop {
namespace {

constexpr std::string_view kLocalPlugin = "kubernetes.io~local-volume";
constexpr auto kOwnPlugins =
    std::to_array<std::string_view>({"kubernetes.io~configmap", "kubernetes.io~downward-api", "kubernetes.io~empty-dir",
                                     kLocalPlugin, "kubernetes.io~projected", "kubernetes.io~secret"});
// Each has a folder for each plugin.
constexpr auto kPluginParts = std::to_array<std::string_view>({"volumes", "volumeDevices", "plugins"});

std::string_view LastElement(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool IsOwnPlugin(std::string_view folder) { return std::ranges::count(kOwnPlugins, LastElement(folder)) > 0; }

bool IsPlainFolder(const std::string& path) {
  struct stat there{};
  return !IsMountPoint(path) && lstat(path.c_str(), &there) == 0 && S_ISDIR(there.st_mode);
}

// The entries `depth` levels below `folder`. No link is followed and no mount entered on the way there.
std::vector<std::string> EntriesBelow(const std::string& folder, int depth) {
  if (depth == 0) return {folder};
  std::vector<std::string> paths;
  if (!IsPlainFolder(folder)) return paths;
  if (const auto names = ListFolder(folder)) {
    for (const std::string& name : *names) {
      std::ranges::move(EntriesBelow(fmt::format("{}/{}", folder, name), depth - 1), std::back_inserter(paths));
    }
  }
  return paths;
}

void KeepFirstFailure(Status& first, const Status& next) {
  if (first) first = next;
}

// A mount in any other place is somebody else's.
Status UnmountVolume(const std::string& folder, const PodUid& uid, const PathSettings& paths) {
  const std::string pod_folder = PodFolder(paths, uid);
  if (PathExists(fmt::format("{}/{}", BidirectionalMarks(paths, uid), LastElement(folder))))
    return DetachMounts(folder, pod_folder);
  if (!IsMountPoint(folder)) return {};
  if (ParentOf(folder).ends_with(kLocalPlugin)) return DetachMounts(folder, pod_folder);
  return IsInMemory(folder) ? Unmount(folder) : Status();
}

// Folders that hold nothing are no record of anything.
Status RemoveEmptyPlugin(const std::string& plugin) {
  Status status;
  for (const std::string& volume : EntriesBelow(plugin, 1)) {
    if (rmdir(volume.c_str()) != 0) KeepFirstFailure(status, Error{volume + " is not podloop's, and is left alone"});
  }
  rmdir(plugin.c_str());
  return status;
}

Status RemoveEmptyPlugins(const std::string& part) {
  Status status;
  for (const std::string& plugin : EntriesBelow(part, 1)) KeepFirstFailure(status, RemoveEmptyPlugin(plugin));
  rmdir(part.c_str());
  return status;
}

}  // namespace

Status TearDownSubPaths(const PodUid& uid, const PathSettings& paths) {
  const std::string pod_folder = PodFolder(paths, uid);
  if (!IsPlainFolder(pod_folder)) return {};
  const std::string folder = pod_folder + "/volume-subpaths";
  Status status;
  if (std::ranges::any_of(EntriesBelow(folder, 3), IsMountPoint)) status = DetachMounts(folder, pod_folder);
  return status ? RemoveTree(folder) : status;
}

Status TearDownVolumes(const PodUid& uid, const PathSettings& paths) {
  const std::string pod_folder = PodFolder(paths, uid);
  if (!IsPlainFolder(pod_folder)) return {};
  Status status = TearDownSubPaths(uid, paths);
  for (const std::string& plugin : EntriesBelow(pod_folder + "/volumes", 1)) {
    if (!IsOwnPlugin(plugin)) continue;
    for (const std::string& folder : EntriesBelow(plugin, 1))
      KeepFirstFailure(status, UnmountVolume(folder, uid, paths));
    // What lies where a local volume was bound was meant to last.
    KeepFirstFailure(status, LastElement(plugin) == kLocalPlugin ? RemoveEmptyPlugin(plugin) : RemoveTree(plugin));
  }
  for (const std::string& plugin : EntriesBelow(pod_folder + "/plugins", 1)) {
    if (IsOwnPlugin(plugin)) KeepFirstFailure(status, RemoveTree(plugin));
  }
  if (!status) return status;
  for (const std::string_view part : kPluginParts) rmdir(fmt::format("{}/{}", pod_folder, part).c_str());
  // Last, since the next try needs them.
  return RemoveTree(BidirectionalMarks(paths, uid));
}

Status CheckUnpublished(const PodUid& uid, const PathSettings& paths) {
  std::vector<std::string> targets = EntriesBelow(PodFolder(paths, uid) + "/volumes/kubernetes.io~csi", 1);
  for (std::string& folder : targets) folder += "/mount";
  for (const std::string& link : EntriesBelow(PodFolder(paths, uid) + "/volumeDevices/kubernetes.io~csi", 1)) {
    std::error_code no_link;
    if (const auto target = std::filesystem::read_symlink(link, no_link); !no_link) targets.push_back(target);
  }
  const auto mounted = std::ranges::find_if(targets, IsMountPoint);
  if (mounted == targets.end()) return {};
  return Error{*mounted + " is its CSI driver's to unmount, and is left alone", Code::kFailed, Reason::kFailedUnmount};
}

bool HasDriversFolders(const PodUid& uid, const PathSettings& paths) {
  const std::string pod_folder = PodFolder(paths, uid);
  const auto is_drivers = [](const std::string& plugin) {
    return !IsOwnPlugin(plugin) || plugin.ends_with(kLocalPlugin);
  };
  return std::ranges::any_of(EntriesBelow(pod_folder + "/volumes", 1), is_drivers) ||
         !EntriesBelow(pod_folder + "/volumeDevices", 1).empty();
}

Status RemovePodFolder(const PodUid& uid, const PathSettings& paths) {
  const std::string pod_folder = PodFolder(paths, uid);
  Status status;
  for (const std::string& part : EntriesBelow(pod_folder, 1)) {
    if (std::ranges::count(kPluginParts, LastElement(part)) > 0) KeepFirstFailure(status, RemoveEmptyPlugins(part));
  }
  if (status) return RemoveTree(pod_folder);
  const std::string marks = BidirectionalMarks(paths, uid);
  for (const std::string& part : EntriesBelow(pod_folder, 1)) {
    if (part != marks && std::ranges::count(kPluginParts, LastElement(part)) == 0) std::ignore = RemoveTree(part);
  }
  return status;
}

}  // namespace podloop
