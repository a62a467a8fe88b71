#pragma once

#include "api/pod.h"
#include "api/settings.h"
#include "base/loop/loop.h"
#include "base/loop/task.h"
#include "base/result.h"

namespace podloop {

// Whether the pod's host paths and devices are there, or can be made. Changes nothing. The error names the field.
Task<Status> CheckHostPaths(Loop& loop, PodPtr pod, const PathSettings& paths);

// CheckHostPath for one of the volumes of `pod`, as things will be once its DirectoryOrCreate and FileOrCreate volumes
// have been made. It blocks, and changes nothing.
Status CheckPlannedHostPath(const HostPathVolume& volume, const Pod& pod);

// Fails if a container would wait for a file, socket or device in this volume that is missing and that none of the
// pod's containers could make. It blocks, and changes nothing.
Status CheckAwaitedPaths(const Volume& volume, const Pod& pod, const PathSettings& paths);

}  // namespace podloop
