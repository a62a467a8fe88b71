#pragma once

// The functions through which parts that must not know the runtime reach it.

#include "agent/releases/parts.h"
#include "probes/transport/exec_probe.h"
#include "runtime/images/image_puller.h"
#include "runtime/tracked_runtime.h"

namespace podloop {

// Gives a pod's own view of the runtime, or with a null pod the node's.
using RuntimeFor = std::function<TrackedRuntime(PodPtr)>;

ExecRunner ExecThrough(const RuntimeFor& runtime);
ReleaseHost ReleaseHostOf(Loop& loop, RuntimeFor runtime, ImagePuller& images, References& references,
                          const PathSettings& paths);

}  // namespace podloop
