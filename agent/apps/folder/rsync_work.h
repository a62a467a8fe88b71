#pragma once

#include <string>

namespace podloop {

// If an rsync is writing to `folder`, says so; else empty. On a slow link it can pause between two files and leave no
// other sign. With `or_beside`, one that writes to the folder above counts too. It blocks.
std::string UnfinishedRsyncWork(const std::string& folder, bool or_beside);

}  // namespace podloop
