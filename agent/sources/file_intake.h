#pragma once

#include <map>

#include "agent/sources/catalogue.h"
#include "agent/sources/scan_schedule.h"
#include "base/loop/loop.h"

namespace podloop {

// Passes what scans have seen on to the catalogue, once each file has settled. For a file that is being written or
// has just gone, it schedules another look.
class FileIntake {
 public:
  FileIntake(Loop& loop, Catalogue& catalogue, ScanSchedule& schedule, Duration append_pause);

  bool Knows(const std::string& path) const { return stamps_.contains(path); }
  // All of a request that depends on the files: which to look at, and what is known of them.
  ScanRequest MakeRequest(const std::string& root, bool list);
  // `began` is when the scan did. At start-up a missing file is gone at once, or its pods would start for a moment.
  void Take(std::map<std::string, Sighting> files, TimePoint began, bool at_start_up);
  // Files that went with their folder were not removed.
  void NoteUnreadableRoot();

 private:
  struct Unsettled {
    FileState state;
    TimePoint since;
    std::optional<FileStamp> cut_short;  // The version that waits for more appends,
    TimePoint finished_at;               // and when it no longer does.
  };

  void TakePresent(const std::string& path, Sighting sighting);
  void PollUnfinished(const std::string& path, FileWait wait);
  bool AwaitsAppends(const std::string& path, const Sighting& sighting);
  Unsettled& Unsettle(const std::string& path, FileState state, FileWait wait = FileWait::kWriter);

  Loop& loop_;
  Catalogue& catalogue_;
  ScanSchedule& schedule_;
  Duration append_pause_;
  std::map<std::string, std::optional<FileStamp>> stamps_;  // Every known file.
  std::map<std::string, Unsettled> unsettled_;
};

}  // namespace podloop
