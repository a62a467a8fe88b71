#pragma once

#include <map>

#include "agent/plugins/csi/disk.h"

namespace podloop::csi {

// The records of CSI volumes, in memory. Like a disk, it outlasts the agent.
class MemoryRecords final : public Disk {
 public:
  using IsMounted = std::function<bool(const std::string& path)>;

  MemoryRecords(Layout layout, IsMounted is_mounted) : layout_(std::move(layout)), is_mounted_(std::move(is_mounted)) {}

  Result<Findings> Scan() override {
    Findings found;
    for (const auto& [id, volume] : staged) found.staged.push_back(volume);
    for (const auto& [target, volume] : targets)
      found.targets.push_back({volume, target, is_mounted_(layout_.TargetPath(volume.mode, target))});
    return found;
  }
  Status RecordStaging(const NodeVolume& volume) override { return Store(staged, volume.id, volume); }
  Status CheckUnused(const NodeVolume& /*volume*/) override { return {}; }
  Status ForgetStaging(const NodeVolume& volume) override {
    return Erase(staged, volume.id, layout_.StagingPath(volume));
  }
  Status RecordTarget(const NodeVolume& volume, const Target& target) override {
    return Store(targets, target, volume);
  }
  Result<bool> FinishTarget(Mode /*mode*/, const Target& /*target*/,
                            const std::optional<PodSecurity>& /*owner*/) override {
    return false;
  }
  Status LetGoOfTarget(Mode /*mode*/, const Target& /*target*/) override { return {}; }
  Status ForgetTarget(Mode mode, const Target& target) override {
    return Erase(targets, target, layout_.TargetPath(mode, target));
  }

  std::map<VolumeId, NodeVolume> staged;
  std::map<Target, NodeVolume> targets;
  bool full = false;

 private:
  template <class Key>
  Status Store(std::map<Key, NodeVolume>& records, const Key& key, const NodeVolume& volume) {
    if (full && !records.contains(key)) return Error{"no space left on device", Code::kExhausted};
    records[key] = volume;
    return {};
  }
  template <class Key>
  Status Erase(std::map<Key, NodeVolume>& records, const Key& key, const std::string& point) {
    if (is_mounted_(point)) return Error{point + " is still mounted"};
    records.erase(key);
    return {};
  }

  Layout layout_;
  IsMounted is_mounted_;
};

}  // namespace podloop::csi
