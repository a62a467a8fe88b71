#pragma once

#include <deque>
#include <memory>

#include "base/files.h"
#include "runtime/logs/log_reader.h"

struct gzFile_s;

namespace podloop {

// A place in a container's log files. This is the blocking half of LogReader.
class LogCursor {
 public:
  LogCursor(std::string path, LogOptions options) : path_(std::move(path)), options_(options) {}

  // The next piece of output; empty when there is no more for now.
  Result<std::string> Read();
  bool reached_limit() const { return options_.limit_bytes && sent_ >= *options_.limit_bytes; }

 private:
  struct CloseGzip {
    void operator()(gzFile_s* file) const;
  };
  struct File {
    static Result<File> Open(const std::string& path);
    static Result<File> OpenRotated(const std::string& path);  // Plain or gzipped.
    ssize_t Read(std::string& buffer);
    UniqueFd plain;
    std::unique_ptr<gzFile_s, CloseGzip> packed;
    off_t offset = 0;          // These two are for a plain file.
    std::optional<off_t> end;  // What is written past it is not read.
  };

  Status Open();
  void SeekToTail(int64_t lines);
  void QueueRotated(const std::string& path);
  bool QueueSuccessors();
  void Consume(std::string_view bytes, std::string& out);
  void Emit(bool line_ended, std::string& out);

  std::string path_;
  LogOptions options_;
  // Opened all at once, so that a rotation cannot take one away. The last stays open at its end, to be followed.
  std::deque<File> files_;
  std::string predecessor_;  // The rotated file that comes before the last of them, without ".gz".
  int64_t lines_to_skip_ = 0;
  std::string line_;
  enum class Overlong { kNo, kShown, kHidden } overlong_ = Overlong::kNo;
  bool at_line_start_ = true;
  int64_t sent_ = 0;
};

}  // namespace podloop
