#pragma once

// Where a file, socket or device belongs. A folder made in such a place would keep its owner from ever putting it back.

#include <string>

#include "api/settings.h"

namespace podloop {

enum class Belongs {
  kFolder,
  kFile,          // Or a device, or whatever else a container cannot do without.
  kSocketOrLock,  // Add-ons mount every runtime's socket, and use the one that answers.
};
// For a path that has no type and has never been seen. Pure.
Belongs BelongsByName(const std::string& path);

// The machine's memory of the paths that were last seen as something other than a folder. It outlives pods and reboots,
// and keeps the newest 4,096. These two block.
void NoteKindOfPath(const PathSettings& paths, const std::string& path, bool is_folder);
bool WasNoFolder(const PathSettings& paths, const std::string& path);

}  // namespace podloop
