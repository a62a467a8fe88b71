#pragma once

#include <string_view>

namespace podloop {

// Such as example.com/gpu. A device plugin offers it, or someone who patches the Node.
inline bool IsExtendedResource(std::string_view name) {
  return name.find('/') != std::string_view::npos && name.find("kubernetes.io/") == std::string_view::npos;
}

}  // namespace podloop
