#pragma once

// Work on whole folder trees that containers can write to. None of it follows a link below `path` or crosses a mount,
// even a bind from the same disk, and all of it copes with any depth on a few descriptors. It blocks: use Offload().

#include <sys/types.h>

#include <cstdint>
#include <string>

#include "base/result.h"

namespace podloop {

// Removes all that it can; the error names the first place that had to stay. An absent `path` is no error.
Status RemoveTree(const std::string& path);

struct TreeUsage {
  int64_t bytes = 0;  // Allocated, as du counts.
  int64_t inodes = 0;
};
// `path` itself may be a mount point; mounts below it count as nothing.
Result<TreeUsage> MeasureTree(const std::string& path);

// Applies an fsGroup: sets the group, adds `mode`, and makes folders setgid and searchable. Skips what cannot be
// changed.
Status GiveTreeToGroup(const std::string& path, gid_t group, mode_t mode);

}  // namespace podloop
