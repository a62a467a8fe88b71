#pragma once

// An app's folder is first walked, which opens no file, and then read. All of it blocks.

#include <functional>

#include "agent/apps/folder/file_names.h"
#include "agent/sources/watching.h"
#include "api/apps/read_app.h"

namespace podloop {

// Manifests or not.
inline constexpr size_t kMaxAppEntries = 10 * kMaxAppFiles;
inline constexpr size_t kMaxAppFolders = kMaxAppFiles;

struct AppTree {
  struct File {
    std::string path;   // Within the app.
    std::string place;  // Absolute.
    AppFileRole role;
    FileStamp stamp;
  };
  std::vector<File> files;  // The regular ones that are not kSkipped, by path.
  std::string unfinished;   // What shows that git or rsync is at work on it; empty if nothing does.
  uint64_t stamp = 0;       // Of all this and of the folders' names.
};

// Each is called before the walk looks there, and may end it.
struct WalkHooks {
  std::function<Status(const std::string& place)> folder;
  std::function<Status(const std::string& place)> link;
};
Result<AppTree> WalkApp(const std::string& folder, const WalkHooks& hooks = {});

// The manifests; an error if another file seems to be one.
Result<std::vector<AppFile>> ReadAppTree(const AppTree& tree);

// The path of a manifest or a transfer that is open for writing; empty if there is none. Where the filesystem cannot
// say, `if_unknown` counts.
std::string FindOpenFile(const AppTree& tree, bool if_unknown);

// Whether a manifest holds no more than a failed command, `echo` or an editor leaves of one.
bool IsBlankManifest(std::string_view bytes);

// Fails beyond an app's limits.
Status CheckAppSize(size_t files, size_t bytes);

}  // namespace podloop
