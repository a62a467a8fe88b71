#pragma once

#include "api/pod.h"
#include "base/result.h"

namespace podloop {

// CheckHostPath for one of the volumes of `pod`, as things will be once its DirectoryOrCreate and FileOrCreate volumes
// have been made. It blocks, and changes nothing.
Status CheckPlannedHostPath(const HostPathVolume& volume, const Pod& pod);

}  // namespace podloop
