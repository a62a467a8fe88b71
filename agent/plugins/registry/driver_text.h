#pragma once

#include <string>
#include <string_view>

#include "base/text.h"

namespace podloop {

// What a plugin has said, as one line that is short enough for an event or a status.
inline std::string DriverText(std::string_view text) {
  constexpr size_t kLongest = 1000;
  return Printable(ValidUtf8(text.substr(0, kLongest))) + (text.size() > kLongest ? "..." : "");
}

}  // namespace podloop
