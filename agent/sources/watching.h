#pragma once

// How files that others write are followed, for the manifest folder and the apps' folder alike.

#include <sys/inotify.h>
#include <sys/stat.h>

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/file_notices.h"
#include "base/time.h"

namespace podloop {

inline constexpr Duration kLongestScan = 5s;
inline constexpr Duration kRescanWithoutEvents = 2s;
// Where the filesystem cannot name writers, how long after a write a file that was not closed counts as open.
inline constexpr Duration kLongestWritePause = 1min;

// Device, inode, size and both times. It changes whenever a file does.
using FileStamp = std::array<int64_t, 5>;
FileStamp StampOf(const struct stat& info);
inline WallTime ModifiedAt(const FileStamp& stamp) { return WallTime(std::chrono::nanoseconds(stamp[3])); }

// Whether any process has the file open for writing. Nothing where the filesystem cannot say.
std::optional<bool> HasWriter(int fd);

std::string WithoutTrailingSlashes(std::string path);

// Walks `path` as the kernel would, and calls `hook` before it looks at each link on the way and at the place where the
// walk ends. Gives the places that it passed, without the links. It blocks.
std::vector<std::string> WalkTrail(const std::string& path,
                                   const std::function<void(const std::string& folder, const std::string& name)>& hook);

inline constexpr uint32_t kEntryEvents =
    IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO | IN_CLOSE_WRITE | IN_ATTRIB | IN_MOVE_SELF;
// Adds to the events that the folder is watched for. Gives -1 on failure, and sets `problem` if watches have run out.
int WatchFolder(int inotify, const std::string& folder, uint32_t events, std::string& problem);

}  // namespace podloop
