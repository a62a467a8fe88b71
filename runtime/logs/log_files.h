#pragma once

// A live log and its rotated files, <live>.<YYYYMMDD-hhmmss>[.gz]. All of this blocks.

#include <string>
#include <vector>

#include "base/result.h"
#include "base/time.h"

namespace podloop {

// Their paths, oldest first. Of a file that is there both plain and gzipped, only the plain one.
std::vector<std::string> RotatedLogs(const std::string& live);

// Renames the live file and removes the oldest, leaving room among `max_files` for a new one. Returns the new name.
Result<std::string> RotateLog(const std::string& live, int max_files, WallTime now);
// For when the runtime did not reopen the log. Never replaces a live file.
void UndoRotation(const std::string& rotated, const std::string& live);
// All but the newest, which the runtime may still be finishing.
Status CompressRotatedLogs(const std::string& live);

// The live file too.
void RemoveLogs(const std::string& live);
// One more than the highest attempt that has a log in a container's log folder; 0 if none has.
int FirstUnloggedAttempt(const std::string& folder);

}  // namespace podloop
