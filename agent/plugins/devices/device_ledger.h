#pragma once

#include "agent/plugins/devices/device_record.h"
#include "base/loop/checkpoints.h"
#include "base/loop/record_writer.h"

namespace podloop {

// Keeps the device record, in memory and on disk. The whole of it is one file, so the write that gives a device to a
// pod is also the one that takes it from the last.
class DeviceLedger {
 public:
  static constexpr const char* kFolder = "device-plugins";
  static constexpr const char* kFile = "device-plugins/kubelet_internal_checkpoint";
  // Read only if the other cannot be: without either, the devices of running pods would pass for free.
  static constexpr const char* kCopy = "devices/checkpoint_copy";

  // The copy is kept apart, since people empty the plugins' folder to mend a plugin.
  struct Disks {
    std::shared_ptr<CheckpointDisk> kubelets;  // Has kFile.
    std::shared_ptr<CheckpointDisk> own;       // Has kCopy.
  };

  // Reads the record, which blocks. Grants from another boot than `boot_id` are dropped, and their devices kept.
  DeviceLedger(Loop& loop, Disks disks, const std::string& boot_id);

  const DeviceRecord& record() const { return record_; }
  // There was a record, and it could not be read.
  bool was_lost() const { return was_lost_; }
  const Assignments& Of(const PodUid& uid) const;
  DeviceIds Taken(std::string_view resource) const;

  // Each change is written in the background, and again until that succeeds.
  void Set(const PodUid& uid, Assignments assignments);
  void Set(const std::string& resource, KnownResource known);
  // A kubelet may not have said in which boot it got them. Nothing of the pod may be running.
  void DropGrantsOfUnknownBoot(const PodUid& uid);
  // Waits until the pod's assignments are on disk, the write has failed, or it has taken five seconds.
  Task<Status> Flush(PodUid uid);
  // The same for the fact that the resource is a plugin's.
  Task<Status> FlushName(std::string resource);

 private:
  void Load();
  Task<Status> AwaitWrite(uint64_t change);

  Disks disks_;
  DeviceRecord record_;
  bool was_lost_ = false;
  std::set<PodUid> of_unknown_boot_;
  // The number of each one's last change.
  std::map<PodUid, uint64_t> pod_changes_;
  std::map<std::string, uint64_t> name_changes_;
  RecordWriter writer_;
};

}  // namespace podloop
