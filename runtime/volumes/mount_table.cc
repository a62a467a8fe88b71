#include "runtime/volumes/mount_table.h"

#include <sys/mount.h>

#include <cerrno>
#include <filesystem>
#include <map>
#include <set>

#include "base/files.h"
#include "base/mount_info.h"

namespace podloop {
namespace {

constexpr size_t kLargestMountTable = 256 << 20;

bool IsWithin(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/');
}

bool HasAncestorIn(std::string path, const std::map<std::string, bool>& points, const std::string& top) {
  while (path != top) {
    path = ParentOf(path);
    if (points.contains(path)) return true;
  }
  return false;
}

}  // namespace

// An unmount is repeated on each peer of the mount's parent. Making a tree private first settles that for all but a
// mount that covers another, since the one beneath is out of reach. If that one is a bind of a shared folder of the
// machine's, its cover may be a disk that was mounted on that folder.
UnmountRound PlanUnmounts(std::string_view mountinfo, const std::string& folder, const std::string& pod_folder) {
  std::map<int64_t, MountInfo> table;
  std::set<int64_t> peers_outside;
  for (const MountInfo& entry : ParseMountInfo(mountinfo)) {
    table[entry.id] = entry;
    if (entry.peer_group != 0 && !IsWithin(entry.point, pod_folder)) peers_outside.insert(entry.peer_group);
  }
  const std::string own_source = pod_folder.substr(pod_folder.rfind('/')) + "/";
  UnmountRound round;
  std::map<std::string, bool> must_stay;
  for (const auto& [id, entry] : table) {
    if (!IsWithin(entry.point, folder)) continue;
    ++round.mounts;
    const auto beneath = table.find(entry.parent);
    must_stay[entry.point] |= beneath != table.end() && beneath->second.point == entry.point &&
                              peers_outside.contains(beneath->second.peer_group) &&
                              beneath->second.source.find(own_source) == std::string::npos;
  }
  for (const auto& [point, stays] : must_stay) {
    if (!HasAncestorIn(point, must_stay, folder)) (stays ? round.kept : round.points).push_back(point);
  }
  return round;
}

Status DetachMounts(const std::string& folder, const std::string& pod_folder) {
  std::error_code error;
  const std::string real_pod_folder = std::filesystem::canonical(pod_folder, error);
  if (error) return SystemError(pod_folder, error.value());
  const std::string real_folder = real_pod_folder + folder.substr(pod_folder.size());
  Status failure = Error{"mounts keep appearing in " + folder};
  for (size_t before = SIZE_MAX;;) {
    const auto mountinfo = ReadFile("/proc/thread-self/mountinfo", kLargestMountTable);
    if (!mountinfo) return mountinfo.error();
    const UnmountRound round = PlanUnmounts(*mountinfo, real_folder, real_pod_folder);
    if (round.mounts == 0) return {};
    if (round.points.empty())
      return Error{round.kept.front() + " is left mounted, since a mount outside the pod's folder would go with it"};
    if (round.mounts >= before) return failure;
    before = round.mounts;
    for (const std::string& point : round.points) {
      if (mount(nullptr, point.c_str(), nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
          umount2(point.c_str(), MNT_DETACH | UMOUNT_NOFOLLOW) != 0) {
        failure = SystemError("unmount " + point, errno);
      }
    }
  }
}

}  // namespace podloop
