#pragma once

#include "agent/resources/pinning/shares.h"
#include "base/loop/checkpoints.h"

namespace podloop::pinning {

// Keeps the shares, in memory and on disk. They are one record, so the write that gives a CPU to a pod is also the one
// that takes it from the last.
//
// The kubelet's two files are removed once their content is in that record. So a kubelet that comes back starts afresh,
// and if the files are there, a kubelet has run since the record was written.
class ShareLedger {
 public:
  static constexpr CheckpointKind kKind{"pinning", 1};
  static constexpr const char* kKubeletsCpus = "cpu_manager_state";
  static constexpr const char* kKubeletsMemory = "memory_manager_state";

  // It blocks to read. `root` is the root folder. What a policy that is off has given is dropped.
  ShareLedger(Loop& loop, Checkpoints& checkpoints, std::shared_ptr<CheckpointDisk> root, bool pins_cpus,
              bool pins_memory);

  const ShareRecord& record() const { return record_; }
  const Shares& Of(const PodUid& uid) const;

  // These two are written in the background.
  void Set(const PodUid& uid, Shares shares);
  void NoteConfinement(bool cpus, bool memory);
  // Waits until every change is on disk, a write has failed, or it has taken five seconds.
  Task<Status> Flush();

 private:
  void Load(bool pins_cpus, bool pins_memory);
  void Save();
  Task<> FlushUntilStored();

  Loop& loop_;
  Checkpoints& checkpoints_;
  std::shared_ptr<CheckpointDisk> root_;
  ShareRecord record_;
  bool has_kubelets_files_ = false;
  TaskGroup takeover_;
};

}  // namespace podloop::pinning
