#pragma once

#include <optional>
#include <string>

#include "base/time.h"

namespace podloop {

// What a driver last said of one of a pod's volumes.
struct VolumeUsage {
  struct Figures {
    int64_t capacity = 0;
    int64_t used = 0;
    int64_t available = 0;
  };
  std::string volume;  // The pod's name for it.
  std::string claim;   // Empty for an inline volume.
  WallTime at;
  std::optional<Figures> bytes;
  std::optional<Figures> inodes;
};

}  // namespace podloop
