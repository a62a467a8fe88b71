#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace podloop {

// One inotify event.
struct FileNotice {
  int watch;
  uint32_t mask;
  std::string name;  // Empty for the watched file or folder itself.
};

// One buffer's worth. The descriptor stays readable if there are more.
std::vector<FileNotice> ReadNotices(int inotify);

}  // namespace podloop
