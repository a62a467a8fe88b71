#pragma once

// What add-ons count on the kubelet to have done to its folders. Both block, and a failure is only a warning.

#include "api/settings.h"

namespace podloop {

// Those that plugins and log shippers mount as a hostPath of type Directory.
void MakeNodeFolders(const PathSettings& paths);
// Puts `root` on a shared mount, without which mountPropagation fails for all that lies below it.
void ShareRootFolder(const std::string& root);

}  // namespace podloop
