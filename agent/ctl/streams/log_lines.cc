#include "agent/ctl/streams/log_lines.h"

namespace podloop::ctl {

void LogLines::Add(std::string_view piece) {
  bytes_.erase(0, taken_);
  taken_ = 0;
  bytes_ += piece;
  ended_ = piece.empty();
}

std::optional<LogLine> LogLines::Next() {
  const std::string_view rest = std::string_view(bytes_).substr(taken_);
  const size_t newline = rest.substr(0, kLongestLine + 1).find('\n');
  const bool whole = newline != std::string_view::npos;
  if (rest.empty() || (!whole && !ended_ && rest.size() <= kLongestLine)) return std::nullopt;
  const std::string_view line = rest.substr(0, whole ? newline : kLongestLine);
  taken_ += line.size() + (whole ? 1 : 0);

  const size_t space = stamped_ && !inside_line_ ? line.find(' ') : std::string_view::npos;
  const std::optional<WallTime> time =
      space != std::string_view::npos ? ParseTime(line.substr(0, space)) : std::nullopt;
  const size_t text_at = time ? space + 1 : 0;
  time_ = time.value_or(time_);
  inside_line_ = !whole;
  return LogLine{time_, std::string(line.substr(0, text_at)), std::string(line.substr(text_at))};
}

}  // namespace podloop::ctl
