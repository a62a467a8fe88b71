#pragma once

#include <functional>
#include <string>

#include "base/loop/async.h"
#include "base/result.h"

namespace podloop {

// Keeps one record that has a format of its own on disk. It writes in the background, the newest state wins, and a
// failed write is tried again until it succeeds.
class RecordWriter {
 public:
  // Copies the record, on the loop, into a function that writes and syncs it on another thread.
  using Snapshot = std::function<std::function<Status()>()>;

  // `name` is for the log.
  RecordWriter(Loop& loop, std::string name, Snapshot snapshot)
      : loop_(loop), name_(std::move(name)), snapshot_(std::move(snapshot)), retry_(loop), tried_(loop) {}

  // Returns the change's number. They count from 1.
  uint64_t NoteChange();
  uint64_t last_change() const { return last_change_; }
  bool IsStored(uint64_t change) const { return change <= last_stored_; }
  // Waits until the change is on disk, one more try has failed, or five seconds have passed.
  Task<Status> Flush(uint64_t change);

 private:
  Task<> WriteUntilStored();

  Loop& loop_;
  std::string name_;
  Snapshot snapshot_;
  uint64_t last_change_ = 0;
  uint64_t last_tried_ = 0;
  uint64_t last_stored_ = 0;
  uint64_t tries_ = 0;
  Status last_outcome_;
  Condition retry_;
  Condition tried_;
  TaskGroup writer_;
};

}  // namespace podloop
