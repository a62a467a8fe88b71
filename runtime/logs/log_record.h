#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/time.h"

namespace podloop {

struct LogRecord {
  WallTime time;
  std::string text;  // Ends with a newline unless the next record continues it.
};

// One line of a log file, without its newline: "<time> <stdout|stderr> <tags> <text>".
std::optional<LogRecord> ParseLogRecord(std::string_view line);

}  // namespace podloop
