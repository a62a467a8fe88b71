#pragma once

// What is kept of the apps' folder, so that a boot without its disk is not taken for the deletion of every app.

#include "agent/sources/mounts.h"
#include "base/loop/checkpoints.h"

namespace podloop {

inline constexpr CheckpointKind kAppFolderRecord{"app-folder", 1};
inline constexpr std::string_view kAppFolderRecordName = "known";

struct AppFolderRecord {
  std::string root;
  KnownMounts mounts;
  std::map<std::string, KnownMounts> apps;
  bool operator==(const AppFolderRecord&) const = default;
};
json::value StoreAppFolder(const AppFolderRecord& record);
AppFolderRecord LoadAppFolder(JsonView stored);

}  // namespace podloop
