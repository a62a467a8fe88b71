#include "base/file_notices.h"

#include <sys/inotify.h>
#include <unistd.h>

#include <cstring>

namespace podloop {

std::vector<FileNotice> ReadNotices(int inotify) {
  std::vector<FileNotice> notices;
  char buffer[8192];
  const ssize_t size = read(inotify, buffer, sizeof buffer);
  for (ssize_t at = 0; at < size;) {
    inotify_event event;
    std::memcpy(&event, buffer + at, sizeof event);
    const char* const name = buffer + at + sizeof event;
    at += static_cast<ssize_t>(sizeof event + event.len);
    notices.push_back({event.wd, event.mask, event.len > 0 ? name : ""});
  }
  return notices;
}

}  // namespace podloop
