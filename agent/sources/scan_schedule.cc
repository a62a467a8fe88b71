#include "agent/sources/scan_schedule.h"

#include <sys/inotify.h>

#include <utility>

namespace podloop {

void ScanSchedule::NoteEvent(const std::string& path, uint32_t mask, TimePoint now) {
  if ((mask & IN_MOVED_TO) != 0) {
    moved_in_.insert(path);
  } else if ((mask & IN_ATTRIB) == 0) {
    moved_in_.erase(path);
  }
  if ((mask & (IN_CREATE | IN_CLOSE_WRITE)) != 0) {
    LookAt(path, now + kWriteBurst);
  } else if ((mask & IN_MODIFY) == 0) {  // A write is followed by a close; to look at each would be wasted.
    changed_.insert(path);
  }
}

void ScanSchedule::NoteFolderEvent(const std::string& path, uint32_t mask, TimePoint now) {
  if ((mask & (IN_CREATE | IN_MODIFY)) != 0) {
    written_at_[path] = now;
  } else if ((mask & IN_ATTRIB) == 0) {
    written_at_.erase(path);
  }
  NoteEvent(path, mask, now);
}

void ScanSchedule::NoteLostEvents(TimePoint now) {
  written_at_.clear();
  ListBy(now);
}

void ScanSchedule::LookAt(const std::string& path, TimePoint time) {
  if (const auto old = look_at_.extract(path)) looks_.erase({old.mapped(), path});
  look_at_.emplace(path, time);
  looks_.emplace(time, path);
}

bool ScanSchedule::LooksBy(const std::string& path, TimePoint time) const {
  const auto found = look_at_.find(path);
  return found != look_at_.end() && found->second <= time;
}

TimePoint ScanSchedule::NextScan() const {
  if (!changed_.empty()) return {};
  return looks_.empty() ? next_listing_ : std::min(next_listing_, looks_.begin()->first);
}

void ScanSchedule::Fill(ScanRequest& request, TimePoint now) {
  for (auto look = looks_.begin(); look != looks_.end() && look->first <= now; look = looks_.erase(look)) {
    changed_.insert(look->second);
    look_at_.erase(look->second);
  }
  for (const std::string& path : std::exchange(changed_, {})) request.paths[path].stamp.reset();
  std::erase_if(written_at_, [&](const auto& entry) { return now - entry.second > kLongestWritePause; });
  for (const auto& [path, at] : written_at_) {
    if (request.list || request.paths.contains(path)) request.paths[path].maybe_writing = true;
  }
}

}  // namespace podloop
