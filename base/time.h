#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace podloop {

using namespace std::chrono_literals;

using Duration = std::chrono::nanoseconds;
using Seconds = std::chrono::seconds;
// Every decision uses this clock. It is the same for all processes of one boot.
using TimePoint = std::chrono::steady_clock::time_point;
// For display only. The default value stands for "not set".
using WallTime = std::chrono::system_clock::time_point;

inline double ToSeconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }
inline WallTime WholeSeconds(WallTime time) { return std::chrono::floor<Seconds>(time); }

// RFC 3339 in UTC, with 0 to 9 fraction digits.
std::string FormatTime(WallTime time, int fraction_digits = 0);
std::optional<WallTime> ParseTime(std::string_view text);

// Go's spelling: 250ms, 10s, 1m20s, 5m0s.
std::string FormatDuration(Duration duration);
std::optional<Duration> ParseDuration(std::string_view text);

}  // namespace podloop
