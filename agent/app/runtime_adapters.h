#pragma once

// The functions through which parts that must not know the runtime reach it.

#include "agent/releases/parts.h"
#include "agent/resources/allocators.h"
#include "agent/sources/same_workload.h"
#include "probes/transport/exec_probe.h"
#include "runtime/images/image_puller.h"
#include "runtime/tracked_runtime.h"

namespace podloop {

// Gives a pod's own view of the runtime, or with a null pod the node's.
using RuntimeFor = std::function<TrackedRuntime(PodPtr)>;

ExecRunner ExecThrough(const RuntimeFor& runtime);
ReleaseHost ReleaseHostOf(Loop& loop, RuntimeFor runtime, ImagePuller& images, References& references,
                          const PathSettings& paths);
// What allocators add to the container that the runtime makes.
Granted GrantedBy(const Allocators& allocators, const Pod& pod, const Container& container);

}  // namespace podloop
