#pragma once

// What is kept of the apps' folder, so that a boot without its disk is not taken for the deletion of every app.

#include <memory>
#include <set>

#include "agent/sources/mounts.h"
#include "base/loop/checkpoints.h"

namespace podloop {

inline constexpr CheckpointKind kAppFolderRecord{"app-folder", 1};
inline constexpr std::string_view kAppFolderRecordName = "known";

// The paths of the manifests that were not blank when an app was last read without an error. It may be null.
using FilledFiles = std::shared_ptr<const std::set<std::string>>;

struct AppFolderRecord {
  std::string root;
  KnownMounts mounts;
  std::map<std::string, KnownMounts> apps;
  std::map<std::string, FilledFiles> filled;   // By app, and never null.
  std::map<std::string, uint64_t> incomplete;  // By app: see RsyncWatch.
  bool operator==(const AppFolderRecord&) const = default;
};
json::value StoreAppFolder(const AppFolderRecord& record);
AppFolderRecord LoadAppFolder(JsonView stored);

}  // namespace podloop
