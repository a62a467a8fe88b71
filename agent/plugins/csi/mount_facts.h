#pragma once

// What the kernel's mount table says of CSI volumes.

#include <vector>

#include "agent/plugins/csi/layout.h"
#include "base/result.h"

namespace podloop::csi {

// Whether SELinux is on and the mount at `point` takes its labels. Blocks.
bool TakesLabels(const std::string& point);
// The targets that are mounts of what is staged at `staging_path`. Blocks.
Result<std::vector<std::string>> TargetsBoundTo(const Layout& layout, const std::string& staging_path);

}  // namespace podloop::csi
