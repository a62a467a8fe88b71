#pragma once

#include "base/loop/checkpoints.h"

namespace podloop {

// Writes and removes pull intents and records in the background, and tries again until that works. A file is removed
// only when every earlier write is on disk, so no power cut loses both an intent and the record that replaces it.
class RecordFiles {
 public:
  RecordFiles(Loop& loop, std::shared_ptr<CheckpointDisk> disk);

  // Blocks, so it is for start-up. Calls `take` with each file's path and bytes.
  Status Load(std::string_view folder, const std::function<void(const std::string&, const Result<std::string>&)>& take);
  void Put(const std::string& path, std::string bytes);
  void Remove(const std::string& path);
  // Waits until the last Put of `path` is on disk, has failed, or has taken 30 seconds.
  Task<Status> Flush(std::string path);

 private:
  struct Change {
    std::optional<std::string> bytes;  // Nothing: remove.
    uint64_t turn = 0;
    std::optional<Error> failure;
  };
  using Changes = std::map<std::string, Change>;

  static Changes Apply(CheckpointDisk& disk, Changes changes);
  void Queue(const std::string& path, std::optional<std::string> bytes);
  Task<> WriteUntilDone();

  Loop& loop_;
  std::shared_ptr<CheckpointDisk> disk_;
  Changes pending_;
  uint64_t turns_ = 0;
  Condition queued_;
  Condition written_;
  TaskGroup writer_;
};

}  // namespace podloop
