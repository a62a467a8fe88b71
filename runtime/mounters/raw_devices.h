#pragma once

// Local volumes with volumeMode Block. The pod's link is the record of each. All of this blocks.

#include "api/ids.h"
#include "api/settings.h"
#include "base/result.h"

namespace podloop {

// Returns the link. `name` is the PersistentVolume's.
Result<std::string> MapLocalDevice(const PathSettings& paths, const PodUid& uid, const std::string& name,
                                   const std::string& device);
Status UnmapLocalDevices(const PathSettings& paths, const PodUid& uid);

}  // namespace podloop
