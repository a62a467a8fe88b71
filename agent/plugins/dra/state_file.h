#pragma once

#include "agent/plugins/dra/claim.h"
#include "base/loop/checkpoints.h"
#include "base/loop/record_writer.h"

namespace podloop::dra {

// Keeps the claims in the file where the kubelet keeps them, so that either agent can go on where the other stopped.
class StateFile {
 public:
  static constexpr const char* kName = "dra_manager_state";

  // `root` is the root folder.
  StateFile(Loop& loop, std::shared_ptr<CheckpointDisk> root);

  // Blocks, so it is for start-up. A damaged file is set aside. One that cannot be read is an error.
  Result<Claims> Load();
  // In the background. The newest wins, and a failed write is tried again until it succeeds.
  void Save(const Claims& claims);
  // Waits until what has been saved so far is on disk, one more try has failed, or five seconds have passed.
  Task<Status> Flush() { return writer_.Flush(writer_.last_change()); }

 private:
  std::shared_ptr<CheckpointDisk> root_;
  std::string newest_;
  RecordWriter writer_;
};

}  // namespace podloop::dra
