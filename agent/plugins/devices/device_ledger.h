#pragma once

#include "agent/plugins/devices/device_record.h"
#include "base/loop/checkpoints.h"

namespace podloop {

// Keeps the device record, in memory and on disk. The whole of it is one file, so the write that gives a device to a
// pod is also the one that takes it from the last.
class DeviceLedger {
 public:
  static constexpr const char* kFolder = "device-plugins";
  static constexpr const char* kFile = "device-plugins/kubelet_internal_checkpoint";
  // Read only if the other cannot be: without either, the devices of running pods would pass for free.
  static constexpr const char* kCopy = "device-plugins/podloop_checkpoint_copy";

  // Reads the record, which blocks. Grants from another boot than `boot_id` are dropped, and their devices kept.
  DeviceLedger(Loop& loop, std::shared_ptr<CheckpointDisk> disk, const std::string& boot_id);

  const DeviceRecord& record() const { return record_; }
  const Assignments& Of(const PodUid& uid) const;
  DeviceIds Taken(std::string_view resource) const;

  // Each change is written in the background, and again until that succeeds.
  void Set(const PodUid& uid, Assignments assignments);
  void Set(const std::string& resource, KnownResource known);
  // Waits until the pod's assignments are on disk, the write has failed, or it has taken five seconds.
  Task<Status> Flush(PodUid uid);
  // The same for the fact that the resource is a plugin's.
  Task<Status> FlushName(std::string resource);

 private:
  void Load();
  uint64_t NoteChange();
  Task<Status> AwaitWrite(uint64_t change);
  Task<> WriteChanges();

  Loop& loop_;
  std::shared_ptr<CheckpointDisk> disk_;
  DeviceRecord record_;
  // Changes are numbered.
  uint64_t last_change_ = 0;
  uint64_t last_tried_ = 0;
  uint64_t last_written_ = 0;
  std::map<PodUid, uint64_t> unwritten_pods_;
  std::map<std::string, uint64_t> unwritten_names_;
  Status last_outcome_;
  Condition retry_;
  Condition tried_;
  TaskGroup writer_;
};

}  // namespace podloop
