#pragma once

#include "agent/sources/file_intake.h"
#include "agent/sources/manifest_store.h"
#include "agent/sources/manifest_watch.h"
#include "api/settings.h"

namespace podloop {

// How long a file that was written in place and lacks its end must rest before it counts as finished.
inline constexpr Duration kLongestAppendPause = 30s;

// Feeds `store` with the files at staticPodPath, as they change.
//
//   ManifestWatch -> ScanSchedule -> Scan (off the loop, one at a time) -> FileIntake -> the store's Catalogue
class FileSource {
 public:
  FileSource(UvLoop& loop, const SourceSettings& settings, ManifestStore& store,
             Duration append_pause = kLongestAppendPause);

  // Returns once the sink has been given what the files hold now, or after five seconds.
  Task<> Rescan();

 private:
  Task<> Run();
  Task<> ScanOnce(bool list);
  void Publish(std::string problem);
  void DoWithoutEvents(std::string_view why);

  UvLoop& loop_;
  std::string root_;
  Duration period_;
  ManifestStore& store_;
  ScanSchedule schedule_;
  ManifestWatch watch_;
  FileIntake intake_;
  std::optional<KnownMounts> mounts_;
  uint64_t listings_begun_ = 0;
  uint64_t listings_ended_ = 0;
  std::string problem_;
  bool published_ = false;
  Timer stalled_;
  Condition woken_;
  Condition scanned_;
  TaskGroup tasks_;
};

}  // namespace podloop
