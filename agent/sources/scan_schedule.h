#pragma once

#include <algorithm>
#include <map>
#include <set>

#include "agent/sources/scan.h"

namespace podloop {

// A script's appends come within this of each other, and are read together.
inline constexpr Duration kWriteBurst = 100ms;

// Which manifest files are to be looked at, and when the whole folder is to be listed. No I/O and no clock.
class ScanSchedule {
 public:
  // `mask` is inotify's.
  void NoteEvent(const std::string& path, uint32_t mask, TimePoint now);
  // The same for an entry of the folder itself, where writes raise events too.
  void NoteFolderEvent(const std::string& path, uint32_t mask, TimePoint now);
  void NoteLostEvents(TimePoint now);

  // Replaces the file's earlier time, if any.
  void LookAt(const std::string& path, TimePoint time);
  bool LooksBy(const std::string& path, TimePoint time) const;
  void ListBy(TimePoint time) { next_listing_ = std::min(next_listing_, time); }
  void SetNextListing(TimePoint time) { next_listing_ = time; }
  TimePoint next_listing() const { return next_listing_; }
  // It may be in the past.
  TimePoint NextScan() const;

  // Moves the files that are due into `request`, and says which of its files may have a writer.
  void Fill(ScanRequest& request, TimePoint now);
  // Whether the file was renamed into place since the last call, and so is known to be whole.
  bool TakeMovedIn(const std::string& path) { return moved_in_.erase(path) > 0; }

 private:
  std::set<std::string> changed_;  // To be looked at at once.
  std::map<std::string, TimePoint> look_at_;
  std::set<std::pair<TimePoint, std::string>> looks_;  // The same, by time.
  std::map<std::string, TimePoint> written_at_;        // Of files that have not been closed since.
  std::set<std::string> moved_in_;
  TimePoint next_listing_;
};

}  // namespace podloop
