#pragma once

// What a pod needs of the machine's own files. All of this blocks.

#include "api/pod.h"
#include "base/result.h"

namespace podloop {

// Whether the path is of its type, or could be made so. Changes nothing.
Status CheckHostPath(const HostPathVolume& volume);
// The same, and makes a missing DirectoryOrCreate or FileOrCreate.
Status EnsureHostPath(const HostPathVolume& volume);
// For podloop.io/devices. The reason of an error is DeviceNotFound.
Status CheckDevices(const Pod& pod);

}  // namespace podloop
