#pragma once

// Takes a pod's volumes and folder away. Needs no spec, so it also serves for a pod that was forgotten. What one of the
// kubelet's other plugins made stays whole: CSI, for one, cannot unmount a disk without its vol_data.json. It blocks.

#include "api/ids.h"
#include "api/settings.h"
#include "base/result.h"

namespace podloop {

// They hold on to their volumes, so they go before any driver is called.
Status TearDownSubPaths(const PodUid& uid, const PathSettings& paths);
// Sub-paths included.
Status TearDownVolumes(const PodUid& uid, const PathSettings& paths);
// Fails, with the reason FailedUnmount, while a CSI driver has a volume mounted for the pod.
Status CheckUnpublished(const PodUid& uid, const PathSettings& paths);
// Whether a driver may have something mounted for the pod. Enters no mount.
bool HasDriversFolders(const PodUid& uid, const PathSettings& paths);
// After TearDownVolumes. Removes all that it may; the error names the first place that had to stay.
Status RemovePodFolder(const PodUid& uid, const PathSettings& paths);

}  // namespace podloop
