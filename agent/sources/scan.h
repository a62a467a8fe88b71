#pragma once

// The blocking half of the file source: looks at the manifest path and sets the inotify watches that it needs.

#include <map>
#include <set>

#include "agent/sources/contents.h"
#include "agent/sources/mounts.h"
#include "agent/sources/watching.h"

namespace podloop {

// An inotify event for `name` in the folder `watch` means that `path` may have changed.
struct PathHook {
  int watch = -1;
  std::string name;
  std::string path;
  auto operator<=>(const PathHook&) const = default;
};

struct ScanRequest {
  struct Hint {
    std::optional<FileStamp> stamp;  // The file is not read if it still has this one.
    bool maybe_writing = false;      // Counts only where the filesystem cannot say.
    bool accept_empty = false;       // Otherwise an empty file is taken to be on its way.
    bool in_use = false;             // It has a good version. Known only for a listing.
  };

  std::string root;
  bool root_was_file = false;
  bool root_held_files = false;
  bool list = false;  // Also look at the files that `paths` lacks.
  std::map<std::string, Hint> paths;
  StaticOrigin from;
  std::optional<KnownMounts> mounts;  // Nothing if the root has never been read.
  std::string fstab = "/etc/fstab";
};

struct Sighting {
  enum class Kind { kAbsent, kUnchanged, kWriting, kSkipped, kRead };

  Kind kind = Kind::kAbsent;
  std::string skip_reason;
  std::optional<FileStamp> stamp;  // Nothing if it could not be read.
  std::unique_ptr<FileReading> reading;
  uint64_t identity = 0;  // For kWriting: see IdentityOf.
};

struct ScanResult {
  std::string problem;         // Why the root cannot be read.
  bool awaits_mount = false;   // That is the problem.
  bool needs_listing = false;  // The mounts have changed, so nothing was looked at.
  KnownMounts mounts;
  std::string watch_problem;
  int folder_watch = -1;
  std::set<PathHook> hooks;
  std::map<std::string, Sighting> files;
};

ScanResult Scan(const ScanRequest& request, int inotify);

}  // namespace podloop
