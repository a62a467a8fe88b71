#pragma once

#include "agent/sources/manifest_store.h"
#include "api/settings.h"
#include "base/loop/uv_loop.h"

namespace podloop {

// Feeds `store` with what staticPodURL serves.
class UrlSource {
 public:
  UrlSource(UvLoop& loop, SourceSettings settings, ManifestStore& store);

 private:
  Task<> Poll();
  Task<Result<std::string>> Fetch();

  UvLoop& loop_;
  SourceSettings settings_;
  ManifestStore& store_;
  TaskGroup tasks_;
};

}  // namespace podloop
