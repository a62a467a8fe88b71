#pragma once

#include "agent/plugins/csi/disk.h"

namespace podloop::csi {

// Reads every record, and enters no mount. A folder with neither a record nor a mount is tidied away. Blocks.
Result<Findings> ScanRecords(const Layout& layout);

// Whether SELinux is on and the mount at `point` takes its labels. Blocks.
bool TakesLabels(const std::string& point);
// The targets that are mounts of what is staged at `staging_path`. Blocks.
Result<std::vector<std::string>> TargetsBoundTo(const Layout& layout, const std::string& staging_path);

}  // namespace podloop::csi
