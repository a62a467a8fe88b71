#pragma once

// What a pod needs of the machine's own files. All of this blocks.

#include "api/pod.h"
#include "api/settings.h"
#include "base/result.h"

namespace podloop {

// Whether the path is of its type, or could be made so. Changes nothing.
Status CheckHostPath(const HostPathVolume& volume);
// The same, and makes a missing DirectoryOrCreate or FileOrCreate.
Status EnsureHostPath(const HostPathVolume& volume);
// The same for a pod that is to use it, and notes its kind for a start at which it is missing.
Status SetUpHostPath(const PodUid& uid, const HostPathVolume& volume, const PathSettings& paths);
// For podloop.io/devices. The reason of an error is DeviceNotFound.
Status CheckDevices(const Pod& pod);

}  // namespace podloop
