#pragma once

// Reads below a log folder on behalf of a remote caller. All of it blocks.

#include <cstdint>
#include <string>
#include <vector>

#include "base/files.h"

namespace podloop {

inline constexpr size_t kMostListedNames = 20'000;

// A regular file, or else a folder.
struct LogEntry {
  UniqueFd file;
  uint64_t size = 0;
  std::vector<std::string> names{};  // Sorted. A folder's ends in a slash.
  bool has_more_names = false;
};

// `segments` lead down from the first of `roots`. A link is followed only to a place within one of them, since pods
// that collect logs can often write there. Whatever lies outside, or is a device or a pipe, is kNotFound.
Result<LogEntry> OpenLogEntry(const std::vector<std::string>& roots, const std::vector<std::string>& segments);
// Shorter at the file's end.
Result<std::string> ReadLogPiece(const LogEntry& entry, uint64_t offset, size_t bytes);

}  // namespace podloop
