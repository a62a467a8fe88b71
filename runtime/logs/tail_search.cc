#include "runtime/logs/tail_search.h"

#include <unistd.h>

#include <algorithm>

#include "runtime/logs/log_record.h"

namespace podloop {
namespace {

constexpr off_t kSearchStep = 32 << 10;
constexpr size_t kRecordHeadBytes = 64;  // Holds the time, the stream and the tags.

// Nothing for what is no record.
std::optional<bool> EndsLine(std::string_view record) {
  const auto parsed = ParseLogRecord(record.substr(0, std::min(record.find('\n'), kRecordHeadBytes)));
  return parsed ? std::optional(parsed->text.ends_with('\n')) : std::nullopt;
}

}  // namespace

void TailSearch::StepBack(std::string_view record) {
  const std::optional<bool> ends_line = EndsLine(record);
  if (!ends_line) return;
  if (*ends_line || at_end_) found_ = lines_-- == 0;
  at_end_ = false;
}

off_t TailSearch::OffsetIn(int fd, off_t size) {
  std::string buffer(kSearchStep + kRecordHeadBytes, '\0');
  off_t record_end = 0;  // 0 while in the last record, which the runtime has not finished writing.
  for (off_t end = size; end > 0;) {
    const off_t begin = std::max<off_t>(end - kSearchStep, 0);
    const ssize_t count = pread(fd, buffer.data(), buffer.size(), begin);
    const std::string_view bytes(buffer.data(), std::max<ssize_t>(count, 0));
    for (off_t at = std::min(end - begin, std::ssize(bytes)); at >= 0; --at) {
      if (at == 0 ? begin > 0 : bytes[at - 1] != '\n') continue;
      if (record_end > 0) StepBack(bytes.substr(at));
      if (found_) return record_end;
      record_end = begin + at;
    }
    end = begin;
  }
  return 0;
}

int64_t TailSearch::LinesToSkip(const std::function<ssize_t(std::string&)>& read) {
  std::string buffer(kSearchStep, '\0');
  std::string head;
  int64_t line_ends = 0;
  std::optional<bool> last_ends_line;
  while (const ssize_t count = read(buffer)) {
    for (std::string_view bytes(buffer.data(), count); !bytes.empty();) {
      const size_t newline = bytes.find('\n');
      head += bytes.substr(0, std::min(newline, kRecordHeadBytes - head.size()));
      if (newline == std::string_view::npos) break;
      bytes.remove_prefix(newline + 1);
      if (const auto ends_line = EndsLine(head)) {
        last_ends_line = ends_line;
        line_ends += *ends_line ? 1 : 0;
      }
      head.clear();
    }
  }
  if (at_end_ && last_ends_line == false && lines_ > 0) --lines_;
  at_end_ = at_end_ && !last_ends_line;
  found_ = line_ends > lines_;
  const int64_t passed = std::min(line_ends, lines_);
  lines_ -= passed;
  return line_ends - passed;
}

}  // namespace podloop
