#pragma once

#include "agent/plugins/csi/disk.h"

namespace podloop::csi {

// Reads every record, and enters no mount. A folder with neither a record nor a mount is tidied away. Blocks.
Result<Findings> ScanRecords(const Layout& layout);

}  // namespace podloop::csi
