#include "agent/plugins/csi/mount_facts.h"

#include <filesystem>

#include "base/mount_info.h"
#include "runtime/volumes/mounts.h"

namespace podloop::csi {
namespace {

constexpr size_t kLargestMountTable = 256 << 20;

// The folder's parent is resolved, so that a dead mount is not entered.
std::string AsInMountTable(const std::string& point) {
  std::error_code ignored;
  return std::filesystem::canonical(ParentOf(point), ignored).string() + point.substr(point.rfind('/'));
}

Result<std::vector<MountInfo>> MountTable() {
  const auto text = ReadFile("/proc/thread-self/mountinfo", kLargestMountTable);
  if (!text) return text.error();
  return ParseMountInfo(*text);
}

const MountInfo* TopMountAt(const std::vector<MountInfo>& table, const std::string& point) {
  const auto found = std::ranges::find(table.rbegin(), table.rend(), AsInMountTable(point), &MountInfo::point);
  return found == table.rend() ? nullptr : &*found;
}

}  // namespace

bool TakesLabels(const std::string& point) {
  if (!PathExists("/sys/fs/selinux/enforce")) return false;
  const auto table = MountTable();
  const MountInfo* mount = table ? TopMountAt(*table, point) : nullptr;
  return mount != nullptr && mount->takes_labels;
}

Result<std::vector<std::string>> TargetsBoundTo(const Layout& layout, const std::string& staging_path) {
  std::vector<std::string> targets;
  if (!IsMountPoint(staging_path)) return targets;
  const auto table = MountTable();
  if (!table) return table.error();
  const MountInfo* staged = TopMountAt(*table, staging_path);
  if (staged == nullptr) return targets;
  const std::string pods = AsInMountTable(layout.Pods() + "/");
  const std::string inside = staged->source.ends_with('/') ? staged->source : staged->source + "/";
  for (const MountInfo& mount : *table) {
    const bool is_target = mount.point.starts_with(pods) && mount.point.ends_with("/mount") &&
                           ParentOf(ParentOf(mount.point)).ends_with("/volumes/kubernetes.io~csi");
    if (is_target && mount.device == staged->device && (mount.source + "/").starts_with(inside))
      targets.push_back(mount.point);
  }
  return targets;
}

}  // namespace podloop::csi
