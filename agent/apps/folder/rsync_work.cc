#include "agent/apps/folder/rsync_work.h"

#include <fmt/format.h>

#include <filesystem>

#include "base/files.h"
#include "base/mount_sharing.h"
#include "base/proc.h"
#include "base/text.h"

namespace podloop {

std::string UnfinishedRsyncWork(const std::string& folder, bool or_beside) {
  const auto processes = ListFolder("/proc");
  if (!processes) return "";
  const std::string inside = ResolvedPath(folder) + "/";
  const std::string above = ResolvedPath(ParentOf(folder)) + "/";
  for (const std::string& id : *processes) {
    const std::string process = "/proc/" + id;
    if (!ParseNumber<int>(id) || ReadTrimmed(process + "/comm") != "rsync") continue;
    // The receiving side works in its destination.
    std::error_code ended;
    const std::string place = std::filesystem::read_symlink(process + "/cwd", ended).native() + "/";
    if (!place.starts_with(inside) && !(or_beside && place == above)) continue;
    if (ReadTrimmed(process + "/cmdline").find("--sender") == std::string::npos) {
      return fmt::format("rsync is at work there, as process {}", id);
    }
  }
  return "";
}

}  // namespace podloop
