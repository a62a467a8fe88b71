#pragma once

#include <fmt/core.h>

#include <optional>
#include <string_view>

// One record a line on standard error. Control characters are escaped, so users' text cannot forge a record.
namespace podloop::log {

enum class Level { kDebug, kInfo, kWarn, kError, kOff };
enum class Format { kText, kJson };

// Under systemd each line starts with its syslog priority, which the journal reads.
void SetFormat(Format format);
void SetLevel(Level level);
Level CurrentLevel();
std::string_view Name(Level level);
std::optional<Level> ParseLevel(std::string_view name);

void Write(Level level, fmt::string_view format, fmt::format_args args);

template <class... Args>
void Debug(fmt::format_string<Args...> format, Args&&... args) {
  Write(Level::kDebug, format, fmt::make_format_args(args...));
}
template <class... Args>
void Info(fmt::format_string<Args...> format, Args&&... args) {
  Write(Level::kInfo, format, fmt::make_format_args(args...));
}
template <class... Args>
void Warn(fmt::format_string<Args...> format, Args&&... args) {
  Write(Level::kWarn, format, fmt::make_format_args(args...));
}
template <class... Args>
void Error(fmt::format_string<Args...> format, Args&&... args) {
  Write(Level::kError, format, fmt::make_format_args(args...));
}

}  // namespace podloop::log
