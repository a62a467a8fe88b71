#pragma once

#include <memory>
#include <set>

#include "agent/sources/scan_schedule.h"
#include "base/files.h"
#include "base/loop/uv_loop.h"

namespace podloop {

// The inotify watches on the manifest path and on the way to it. It turns their events into paths.
class ManifestWatch {
 public:
  ManifestWatch(UvLoop& loop, std::string root, std::function<void()> on_events);

  // Why there will be no events at all; empty if there will.
  const std::string& problem() const { return problem_; }
  // For a scan, which sets the watches that it needs and may outlast this object.
  const std::shared_ptr<UniqueFd>& inotify() const { return inotify_; }
  // Takes over a scan's watches. After a listing, all others are removed.
  void Adopt(ScanResult& result, bool listed);
  // Only between scans, since a scan may have set watches that are not known here until it ends.
  void Deliver(ScanSchedule& schedule, bool root_is_file, TimePoint now);

 private:
  void Drain();

  std::string root_;
  std::function<void()> on_events_;
  std::shared_ptr<UniqueFd> inotify_;
  std::optional<FdWatch> readable_;
  std::string problem_;
  std::vector<FileNotice> notices_;
  int folder_watch_ = -1;
  std::set<int> watches_;
  std::set<PathHook> hooks_;
};

}  // namespace podloop
