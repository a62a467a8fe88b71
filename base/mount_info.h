#pragma once

// Reads /proc/<pid>/mountinfo.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace podloop {

struct MountInfo {
  int64_t id = 0;
  int64_t parent = 0;
  std::string device;  // Such as 8:1.
  std::string source;  // Its root within its filesystem.
  std::string point;
  int64_t peer_group = 0;     // Not 0 if it is shared.
  int64_t master_group = 0;   // Not 0 if it is a slave.
  bool takes_labels = false;  // Its files can be given SELinux labels.
};

std::vector<MountInfo> ParseMountInfo(std::string_view text);

}  // namespace podloop
