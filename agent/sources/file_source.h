#pragma once

#include <memory>

#include "agent/sources/manifest_store.h"
#include "api/settings.h"
#include "base/loop/uv_loop.h"

namespace podloop {

// How long a file that was written in place and lacks its end must rest before it counts as finished.
inline constexpr Duration kLongestAppendPause = 30s;

// Feeds `store` with the files at staticPodPath, as they change.
class FileSource {
 public:
  FileSource(UvLoop& loop, const SourceSettings& settings, ManifestStore& store,
             Duration append_pause = kLongestAppendPause);
  ~FileSource();

  // Returns once the sink has been given what the files hold now, or after five seconds.
  Task<> Rescan();

 private:
  class Watcher;
  std::unique_ptr<Watcher> watcher_;
};

}  // namespace podloop
