#pragma once

// Where one of a container's mounts lies inside another.

#include <string>
#include <vector>

namespace podloop {

struct NestedMount {
  std::string container_path;
  std::string host_path;  // Empty for a file that is yet to be made.
  bool read_only = false;
  bool pods_own = false;  // An emptyDir or a volume of files.
};

// The runtime cannot make a mount point inside a read-only mount, so this makes those in the pod's own volumes, each a
// folder or a file as its mount needs. What it cannot make, the runtime reports. Blocks.
void MakeMountPoints(std::vector<NestedMount> mounts);

}  // namespace podloop
