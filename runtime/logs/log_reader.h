#pragma once

// Turns a container's CRI log back into what the container wrote.

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/loop/loop.h"
#include "base/loop/task.h"
#include "base/result.h"

namespace podloop {

struct LogOptions {
  bool follow = false;                // Without it, reading ends where the log ended at the first call.
  std::optional<int64_t> tail_lines;  // Counted before `since` applies, and in the rotated files too.
  std::optional<WallTime> since;
  bool timestamps = false;
  std::optional<int64_t> limit_bytes;
  bool rotated = false;  // Starts with the rotated files, gzipped ones too.
};

class LogCursor;

class LogReader {
 public:
  // `path` is the live file, <attempt>.log. Following goes on across rotations, and ends once `is_running` has said no
  // and the file is drained.
  LogReader(Loop& loop, std::string path, LogOptions options, std::function<bool()> is_running = nullptr);

  // The next piece, of about 64 KiB at most; empty at the end. The first call gives kNotFound if there is no log.
  // One call at a time, and none after one that was cancelled. The reader must outlive the task.
  Task<Result<std::string>> Next();

 private:
  Loop& loop_;
  bool follow_;
  std::function<bool()> is_running_;
  std::shared_ptr<LogCursor> cursor_;  // Shared with the job that is reading.
};

// The last `lines` lines, rotated files included, cut to their last `bytes`. Empty if there is no log. It blocks.
std::string LastLogLines(const std::string& path, int64_t lines, size_t bytes);

}  // namespace podloop
