#pragma once

// Takes mounts out of a pod's folder without propagation taking any of the machine's own along.

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace podloop {

struct UnmountRound {
  std::vector<std::string> points;  // The outermost mount points that may go.
  std::vector<std::string> kept;    // Those whose top mount has a twin elsewhere that would go with it.
  size_t mounts = 0;                // All that are at or below the folder.
};
// Pure. Both paths are free of links, and `folder` is inside `pod_folder`.
UnmountRound PlanUnmounts(std::string_view mountinfo, const std::string& folder, const std::string& pod_folder);

// Detaches all that is mounted at or below `folder`, and touches none of its files. Blocks.
Status DetachMounts(const std::string& folder, const std::string& pod_folder);

}  // namespace podloop
