#pragma once

// The blocking half of AppFolder: looks at the apps' folder or at one app, and sets the watches that it needs.

#include "agent/apps/folder/folder_events.h"
#include "agent/apps/folder/folder_record.h"
#include "api/apps/read_app.h"

namespace podloop {

struct AppsPlace {
  std::string root;
  std::optional<KnownMounts> mounts;  // Nothing if it has never been read.
  std::string fstab = "/etc/fstab";
};

struct AppsSurvey {
  std::string problem;
  bool missing = false;  // That is the problem.
  std::optional<KnownMounts> mounts;
  std::vector<std::string> folders;  // And links, which are not followed.
  std::vector<std::string> loose_manifests;
};
// `known` are the apps that run from it.
AppsSurvey SurveyApps(const AppsPlace& place, const std::set<std::string>& known, FolderHooks& hooks);

struct AppLookRequest {
  AppsPlace place;
  std::string name;
  std::string refusal;  // If not empty, the folder is not entered and has this as its error.
  bool known = false;   // It has been put, so its absence is doubted.
  bool at_once = false;
  std::optional<uint64_t> rested;  // Otherwise it is read only if it still has this stamp.
  bool maybe_writing = false;      // Counts only where the filesystem cannot say.
  std::optional<uint64_t> told;    // Files with this digest are not parsed.
  FilledFiles filled;
};

struct AppLook {
  enum class Kind {
    kUnread,
    kBusy,   // Something is writing to it: see `problem`.
    kGone,   // It is absent or holds no manifest, and no missing disk can be the cause.
    kError,  // See `problem`.
    kFiles,
  };
  Kind kind = Kind::kUnread;
  uint64_t stamp = 0;  // It changes whenever the folder or the problem does.
  bool exists = false;
  bool awaits_mount = false;
  bool has_rsync = false;       // That is what keeps it busy.
  bool lacks_manifest = false;  // One of the request's `filled` is not there.
  std::string problem;
  std::optional<KnownMounts> mounts;
  uint64_t digest = 0;  // Of the files' paths and bytes.
  std::optional<AppReading> reading;
  FilledFiles filled;  // Only if `reading` has no error and has changed them.
};
AppLook LookAtApp(const AppLookRequest& request, FolderHooks& hooks);

}  // namespace podloop
