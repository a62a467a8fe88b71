#include "runtime/logs/log_cursor.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>

#include "runtime/logs/log_files.h"
#include "runtime/logs/log_record.h"

namespace podloop {
namespace {

constexpr size_t kReadSize = 32 << 10;
// Runtimes split lines at 16 KiB unless told not to. A longer record is passed on in pieces.
constexpr size_t kLongestHeldLine = 32 << 10;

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

ssize_t LogCursor::File::Read(std::string& buffer) {
  // A gzipped file that a power cut has damaged ends where the damage begins.
  if (packed) return std::max(gzread(packed.get(), buffer.data(), buffer.size()), 0);
  return read(plain.get(), buffer.data(), buffer.size());
}

Status LogCursor::Open() {
  auto live = File::Open(path_);
  // Between the rename and the runtime's reopening, the newest rotated file is the log.
  if (options_.rotated || live.Is(Code::kNotFound)) {
    for (const std::string& path : RotatedLogs(path_)) {
      auto file = File::Open(path);
      if (file.Is(Code::kNotFound)) file = File::Open(path + ".gz");
      if (!file) continue;
      if (!options_.rotated) files_.clear();
      files_.push_back(std::move(*file));
    }
  }
  if (live) files_.push_back(std::move(*live));
  if (files_.empty()) return live.error();
  if (options_.tail_lines && *options_.tail_lines >= 0) SeekToTail(*options_.tail_lines);
  return {};
}

void LogCursor::SeekToTail(int64_t lines) {
  auto first = files_.end();
  do {
    --first;
    lines -= first->packed ? SeekPackedTail(*first, lines) : SeekPlainTail(first->plain.get(), lines);
  } while (lines > 0 && first != files_.begin());
  files_.erase(files_.begin(), first);
}

int64_t LogCursor::SeekPlainTail(int fd, int64_t lines) {
  std::string buffer(kReadSize, '\0');
  int64_t newlines = 0;
  for (off_t end = lseek(fd, 0, SEEK_END); end > 0;) {
    const off_t begin = std::max<off_t>(end - std::ssize(buffer), 0);
    for (ssize_t at = pread(fd, buffer.data(), end - begin, begin); at > 0; --at) {
      if (buffer[at - 1] != '\n' || ++newlines <= lines) continue;
      lseek(fd, begin + at, SEEK_SET);
      return lines;
    }
    end = begin;
  }
  lseek(fd, 0, SEEK_SET);
  return newlines;
}

int64_t LogCursor::SeekPackedTail(File& file, int64_t lines) {
  std::string buffer(kReadSize, '\0');
  int64_t newlines = 0;
  while (const ssize_t count = file.Read(buffer)) newlines += std::count(buffer.begin(), buffer.begin() + count, '\n');
  gzclearerr(file.packed.get());
  gzrewind(file.packed.get());
  records_to_skip_ = std::max<int64_t>(newlines - lines, 0);
  return newlines - records_to_skip_;
}

bool LogCursor::QueueSuccessor() {
  struct stat current{};
  struct stat named{};
  // Until the new file has something in it, the runtime may still write to the old one.
  if (stat(path_.c_str(), &named) != 0 || named.st_size == 0) return false;
  if (fstat(files_.back().plain.get(), &current) == 0 && current.st_ino == named.st_ino) return false;
  auto successor = File::Open(path_);
  if (successor) files_.push_back(std::move(*successor));
  return static_cast<bool>(successor);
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
    } else if (!options_.follow || !QueueSuccessor()) {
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
    if (records_to_skip_ > 0) {
      records_to_skip_ -= line_ended ? 1 : 0;
    } else {
      line_ += bytes.substr(0, newline);
      if (line_ended || line_.size() > kLongestHeldLine) Emit(line_ended, out);
    }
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
    shown = record && (!options_.since || record->time >= *options_.since);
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
