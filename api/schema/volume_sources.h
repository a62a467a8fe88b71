#pragma once

// The volume sources that a pod and a PersistentVolume have in common.

#include "api/references.h"

namespace podloop {

CsiVolume ReadCsiVolume(JsonView csi);
NfsVolume ReadNfsVolume(JsonView nfs);
// Null unless it is local, nfs or csi.
std::shared_ptr<const PersistentVolume> ReadPersistentVolume(JsonView object);

}  // namespace podloop
