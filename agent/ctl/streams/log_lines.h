#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/time.h"

namespace podloop::ctl {

struct LogLine {
  WallTime time;
  std::string stamp;  // The time as it came, with its space. Empty if the line had none.
  std::string text;   // Without the newline.
};

// Cuts a log into whole lines, however it arrives.
class LogLines {
 public:
  static constexpr size_t kLongestLine = 1 << 20;  // A longer one comes as several.

  // `stamped` if each line begins with its time.
  explicit LogLines(bool stamped) : stamped_(stamped) {}

  // An empty piece is the end of the log.
  void Add(std::string_view piece);
  std::optional<LogLine> Next();
  bool ended() const { return ended_; }

 private:
  bool stamped_;
  std::string bytes_;
  size_t taken_ = 0;
  bool ended_ = false;
  bool inside_line_ = false;
  WallTime time_;
};

}  // namespace podloop::ctl
