#include "runtime/logs/log_cursor.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>

#include "runtime/logs/log_files.h"
#include "runtime/logs/log_record.h"
#include "runtime/logs/tail_search.h"

namespace podloop {
namespace {

constexpr size_t kReadSize = 32 << 10;
// Runtimes split lines at 16 KiB unless told not to. A longer record is passed on in pieces.
constexpr size_t kLongestHeldLine = 32 << 10;

bool IsOpenAs(const std::string& path, int fd) {
  struct stat named{};
  struct stat opened{};
  return stat(path.c_str(), &named) == 0 && fstat(fd, &opened) == 0 && named.st_ino == opened.st_ino;
}

off_t SizeOf(int fd) {
  struct stat file{};
  return fstat(fd, &file) == 0 ? file.st_size : 0;
}

// Oldest first, without ".gz". It stops short of `live_fd`, which may have been rotated since it was opened.
std::vector<std::string> RotatedBefore(const std::string& live, int live_fd) {
  std::vector<std::string> paths;
  for (const std::string& path : RotatedLogs(live)) {
    if (IsOpenAs(path, live_fd)) break;
    paths.push_back(path.substr(0, path.size() - (path.ends_with(".gz") ? 3 : 0)));
  }
  return paths;
}

}  // namespace

void LogCursor::CloseGzip::operator()(gzFile_s* file) const { gzclose(file); }

Result<LogCursor::File> LogCursor::File::Open(const std::string& path) {
  auto fd = OpenFile(path, O_RDONLY | O_NONBLOCK);
  if (!fd) return fd.error();
  if (!path.ends_with(".gz")) return File{.plain = std::move(*fd)};
  File file;
  file.packed.reset(gzdopen(fd->get(), "rb"));
  if (!file.packed) return SystemError("open " + path, ENOMEM);
  fd->Release();
  return file;
}

Result<LogCursor::File> LogCursor::File::OpenRotated(const std::string& path) {
  auto file = Open(path);
  if (file.Is(Code::kNotFound)) return Open(path + ".gz");
  return file;
}

ssize_t LogCursor::File::Read(std::string& buffer) {
  // A gzipped file that a power cut has damaged ends where the damage begins.
  if (packed) return std::max(gzread(packed.get(), buffer.data(), buffer.size()), 0);
  const ssize_t count =
      pread(plain.get(), buffer.data(), std::min(std::ssize(buffer), end.value_or(INT64_MAX) - offset), offset);
  offset += std::max<ssize_t>(count, 0);
  return count;
}

void LogCursor::QueueRotated(const std::string& path) {
  if (auto file = File::OpenRotated(path)) files_.push_back(std::move(*file));
}

Status LogCursor::Open() {
  auto live = File::Open(path_);
  std::vector<std::string> older = RotatedBefore(path_, live ? live->plain.get() : -1);
  // Between the rename and the runtime's reopening, the newest rotated file is the log.
  if (live.Is(Code::kNotFound) && !older.empty()) {
    live = File::OpenRotated(older.back());
    older.pop_back();
  }
  if (!live) return live.error();
  if (!older.empty()) predecessor_ = older.back();
  const bool tails = options_.tail_lines && *options_.tail_lines >= 0;
  if (options_.rotated || tails) {
    for (const std::string& path : older) QueueRotated(path);
  }
  files_.push_back(std::move(*live));
  for (File& file : files_) {
    if (!options_.follow && file.plain) file.end = SizeOf(file.plain.get());
  }
  if (tails) SeekToTail(*options_.tail_lines);
  return {};
}

void LogCursor::SeekToTail(int64_t lines) {
  TailSearch search(lines);
  auto first = files_.end();
  do {
    --first;
    if (first->packed) {
      lines_to_skip_ = search.LinesToSkip([&](std::string& buffer) { return first->Read(buffer); });
      gzclearerr(first->packed.get());
      gzrewind(first->packed.get());
    } else {
      first->offset = search.OffsetIn(first->plain.get(), first->end.value_or(SizeOf(first->plain.get())));
    }
  } while (!search.found() && first != files_.begin());
  files_.erase(files_.begin(), first);
}

bool LogCursor::QueueSuccessors() {
  const int followed = files_.back().plain.get();
  if (IsOpenAs(path_, followed)) return false;
  auto live = File::Open(path_);
  std::vector<std::string> rotated = RotatedBefore(path_, live ? live->plain.get() : -1);
  std::erase_if(rotated, [&](const std::string& path) { return path <= predecessor_; });
  // The first is the file that was followed. There are more if the reader has fallen behind.
  for (size_t i = 1; i < rotated.size(); ++i) {
    QueueRotated(rotated[i]);
    predecessor_ = rotated[i - 1];
  }
  // Until the new file has something in it, the runtime may still write to the old one.
  if (live && SizeOf(live->plain.get()) > 0 && !IsOpenAs(path_, followed)) {
    files_.push_back(std::move(*live));
    if (!rotated.empty()) predecessor_ = rotated.back();
  }
  return files_.size() > 1;
}

Result<std::string> LogCursor::Read() {
  if (files_.empty()) {
    if (auto opened = Open(); !opened) return opened.error();
  }
  std::string out;
  std::string buffer(kReadSize, '\0');
  while (out.empty() && !reached_limit()) {
    const ssize_t count = files_.front().Read(buffer);
    if (count < 0) return SystemError("read " + path_, errno);
    if (count > 0) {
      Consume(std::string_view(buffer).substr(0, count), out);
    } else if (files_.size() > 1) {
      files_.pop_front();
      line_.clear();
      overlong_ = Overlong::kNo;
    } else if (!options_.follow || !QueueSuccessors()) {
      break;
    }
  }
  if (options_.limit_bytes) out.resize(std::clamp<int64_t>(*options_.limit_bytes - sent_, 0, std::ssize(out)));
  sent_ += std::ssize(out);
  return out;
}

void LogCursor::Consume(std::string_view bytes, std::string& out) {
  while (!bytes.empty()) {
    const size_t newline = bytes.find('\n');
    const bool line_ended = newline != std::string_view::npos;
    line_ += bytes.substr(0, newline);
    if (line_ended || line_.size() > kLongestHeldLine) Emit(line_ended, out);
    bytes.remove_prefix(line_ended ? newline + 1 : bytes.size());
  }
}

void LogCursor::Emit(bool line_ended, std::string& out) {
  bool shown = overlong_ == Overlong::kShown;
  if (shown) {
    out += line_;
    if (line_ended && at_line_start_) out += '\n';
  } else if (overlong_ == Overlong::kNo) {
    auto record = ParseLogRecord(line_);
    shown = record && lines_to_skip_ == 0 && (!options_.since || record->time >= *options_.since);
    if (lines_to_skip_ > 0 && record && record->text.ends_with('\n')) --lines_to_skip_;
    if (shown) {
      if (options_.timestamps && at_line_start_) out += FormatTime(record->time, 9) + " ";
      at_line_start_ = record->text.ends_with('\n');
      if (!line_ended && at_line_start_) record->text.pop_back();
      out += record->text;
    }
  }
  overlong_ = line_ended ? Overlong::kNo : shown ? Overlong::kShown : Overlong::kHidden;
  line_.clear();
}

}  // namespace podloop
