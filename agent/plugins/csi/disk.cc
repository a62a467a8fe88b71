#include "agent/plugins/csi/disk.h"

#include <unistd.h>

#include "agent/plugins/csi/mount_facts.h"
#include "agent/plugins/csi/records.h"
#include "agent/plugins/csi/scan.h"
#include "runtime/volumes/block_map.h"
#include "runtime/volumes/volumes.h"

namespace podloop::csi {
namespace {

class LinuxDisk final : public Disk {
 public:
  LinuxDisk(Layout layout, std::string node_name) : layout_(std::move(layout)), node_name_(std::move(node_name)) {}

  Result<Findings> Scan() override { return ScanRecords(layout_); }

  Status RecordStaging(const NodeVolume& volume) override {
    const StringMap keys = volume.mode == Mode::kBlock ? KeysOf(volume.id, volume.block_name) : StringMap();
    const Status written = WriteRecord(layout_.RecordFolder(volume), layout_.root, volume.id, keys);
    const std::string path = layout_.StagingPath(volume);
    // A mount that is there is not looked at: if it is dead, staging again is what mends it.
    return written && !IsMountPoint(path) ? MakeFolders(path, 0750) : written;
  }

  Status CheckUnused(const NodeVolume& volume) override {
    const auto targets = TargetsBoundTo(layout_, layout_.StagingPath(volume));
    if (!targets) return targets.error();
    for (const std::string& target : *targets) {
      // Two volumes may be one share of a file server.
      const Result<NodeVolume> other = ReadRecord(ParentOf(target));
      if (!other || other->id == volume.id) return Error{"it is still mounted at " + target};
    }
    return {};
  }

  Status ForgetStaging(const NodeVolume& volume) override {
    const std::string folder = layout_.RecordFolder(volume);
    if (auto removed = RemoveRecord(folder, layout_.StagingPath(volume)); !removed) return removed;
    if (volume.mode != Mode::kBlock) return {};
    const std::string own = ParentOf(folder);
    for (const std::string& empty : {layout_.Devices() + "/publish/" + volume.block_name, own + "/dev", own})
      rmdir(empty.c_str());
    return {};
  }

  Status RecordTarget(const NodeVolume& volume, const Target& target) override {
    const std::string path = layout_.TargetPath(volume.mode, target);
    if (volume.mode == Mode::kBlock) return RecordBlockTarget(path, layout_.PodPath(volume.mode, target));
    StringMap keys = KeysOf(volume.id, target.name);
    keys["volumeLifecycleMode"] = volume.mode == Mode::kInline ? "Ephemeral" : "Persistent";
    return WriteRecord(ParentOf(path), layout_.root, volume.id, std::move(keys));
  }

  Result<bool> FinishTarget(Mode mode, const Target& target, const std::optional<PodSecurity>& owner) override {
    const std::string path = layout_.TargetPath(mode, target);
    Status status;
    if (mode == Mode::kBlock) status = HoldBlockDevice(path, layout_.HoldPath(target));
    if (owner) status = ApplyFsGroup(path, *owner);
    if (!status) return status.error();
    return mode != Mode::kBlock && TakesLabels(path);
  }

  Status LetGoOfTarget(Mode mode, const Target& target) override {
    return mode == Mode::kBlock ? ReleaseBlockDevice(layout_.HoldPath(target)) : Status();
  }

  Status ForgetTarget(Mode mode, const Target& target) override {
    const std::string path = layout_.TargetPath(mode, target);
    if (mode != Mode::kBlock) return RemoveRecord(ParentOf(path), path);
    const Status removed = RemoveBarePoint(path);
    return removed ? RemoveBarePoint(layout_.PodPath(mode, target)) : removed;
  }

 private:
  StringMap KeysOf(const VolumeId& id, const std::string& name) const {
    return {{"specVolID", name}, {"nodeName", node_name_}, {"attachmentID", AttachmentName(id, node_name_)}};
  }

  // The link is what tells either agent that the pod may have the volume, so it comes before the call.
  static Status RecordBlockTarget(const std::string& path, const std::string& link) {
    Status status = MakeFolders(ParentOf(path), 0750);
    if (status) status = EnsureLink(path, link);
    std::string folder = link;
    for (int level = 0; status && level < kLevelsFromLinkToPods; ++level) {
      folder = ParentOf(folder);
      status = SyncFolder(folder);
    }
    return status;
  }

  static constexpr int kLevelsFromLinkToPods = 4;
  Layout layout_;
  std::string node_name_;
};

}  // namespace

std::shared_ptr<Disk> RealDisk(Layout layout, std::string node_name) {
  return std::make_shared<LinuxDisk>(std::move(layout), std::move(node_name));
}

}  // namespace podloop::csi
