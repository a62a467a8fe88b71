#include "agent/plugins/csi/scan.h"

#include <cerrno>
#include <filesystem>
#include <set>

#include "agent/plugins/csi/records.h"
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

// A shortage of descriptors or memory passes, so it fails the whole. Any other failure costs only what it hides.
class Scan {
 public:
  explicit Scan(const Layout& layout) : layout_(layout) {}

  Result<Findings> Run() {
    for (const std::string& pod : NamesIn(layout_.Pods())) FindInPod(PodUid(pod));
    for (const std::string& driver : NamesIn(layout_.Plugin())) {
      if (layout_.Plugin() + "/" + driver != layout_.Devices()) FindStaged(layout_.Plugin() + "/" + driver);
    }
    for (const std::string& name : NamesIn(layout_.Devices())) FindBlock(name);
    if (!status_) return status_.error();
    return std::move(findings_);
  }

 private:
  void Note(const Error& error) {
    const bool absent = error.code == Code::kNotFound || error.code == Code::kInvalid ||
                        error.system_number == ENOTDIR || error.system_number == EISDIR;
    if (error.code == Code::kExhausted) {
      status_ = error;
    } else if (!absent) {
      findings_.unread = error;
    }
  }

  std::vector<std::string> NamesIn(const std::string& folder) {
    auto names = ListFolder(folder);
    if (names) return std::move(*names);
    Note(names.error());
    return {};
  }

  std::optional<NodeVolume> VolumeIn(const std::string& folder) {
    const Result<NodeVolume> volume = ReadRecord(folder);
    if (volume) return *volume;
    Note(volume.error());
    return std::nullopt;
  }

  void FindInPod(const PodUid& pod) {
    for (const std::string& name : NamesIn(layout_.LinksOf(pod))) linked_[name].insert(pod.value);
    for (const std::string& name : NamesIn(layout_.MountsOf(pod))) {
      const Target target{pod, name};
      const std::string point = layout_.TargetPath(Mode::kFilesystem, target);
      const bool mounted = IsMountPoint(point);
      if (const auto volume = VolumeIn(ParentOf(point))) {
        findings_.targets.push_back({*volume, target, mounted, mounted && TakesLabels(point)});
      } else if (mounted) {
        findings_.unreadable.push_back(target);
      } else if (status_ && !findings_.unread) {
        std::ignore = RemoveRecord(ParentOf(point), point);
      }
    }
  }

  void FindStaged(const std::string& driver_folder) {
    for (const std::string& name : NamesIn(driver_folder)) {
      const std::string folder = driver_folder + "/" + name;
      const auto volume = VolumeIn(folder);
      if (volume && layout_.RecordFolder(*volume) == folder) findings_.staged.push_back(*volume);
    }
  }

  void FindBlock(const std::string& name) {
    const auto recorded = VolumeIn(layout_.RecordFolder({.mode = Mode::kBlock, .block_name = name}));
    if (!recorded) return;
    const NodeVolume volume{recorded->id, Mode::kBlock, name};
    findings_.staged.push_back(volume);
    std::set<std::string> pods = linked_[name];
    for (const std::string& folder :
         {layout_.Devices() + "/publish/" + name, layout_.Devices() + "/" + name + "/dev"}) {
      for (const std::string& pod : NamesIn(folder)) pods.insert(pod);
    }
    for (const std::string& pod : pods) {
      const Target target{PodUid(pod), name};
      findings_.targets.push_back({.volume = volume,
                                   .target = target,
                                   .mounted = linked_[name].contains(pod) && IsMountPoint(layout_.HoldPath(target)),
                                   .abandoned = !PathExists(layout_.Pods() + "/" + pod)});
    }
  }

  const Layout& layout_;
  Findings findings_;
  std::map<std::string, std::set<std::string>> linked_;  // By block volume, the pods that have a link to it.
  Status status_;
};

}  // namespace

Result<Findings> ScanRecords(const Layout& layout) { return Scan(layout).Run(); }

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
