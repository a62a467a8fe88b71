#include "runtime/logs/log_reader.h"

#include "base/loop/async.h"
#include "runtime/logs/log_cursor.h"

namespace podloop {

LogReader::LogReader(Loop& loop, std::string path, LogOptions options, std::function<bool()> is_running)
    : loop_(loop),
      follow_(options.follow),
      is_running_(std::move(is_running)),
      cursor_(std::make_shared<LogCursor>(std::move(path), options)) {}

Task<Result<std::string>> LogReader::Next() {
  for (Duration pause = 10ms;; pause = std::min<Duration>(pause * 2, 250ms)) {
    // Asked before reading, so that what a container writes just before it ends is not lost.
    const bool more_may_come = follow_ && (!is_running_ || is_running_());
    auto piece = co_await Offload(loop_, [cursor = cursor_] { return cursor->Read(); });
    if (!piece || !piece->empty() || !more_may_come || cursor_->reached_limit()) co_return piece;
    co_await Sleep(loop_, pause);
  }
}

std::string LastLogLines(const std::string& path, int64_t lines, size_t bytes) {
  LogCursor cursor(path, {.tail_lines = lines});
  std::string text;
  for (auto piece = cursor.Read(); piece && !piece->empty(); piece = cursor.Read()) {
    text += *piece;
    if (text.size() > bytes) text.erase(0, text.size() - bytes);
  }
  return text;
}

}  // namespace podloop
