#pragma once

#include "runtime/spec/container_config.h"

namespace podloop {

// Just before each start: checks that what the container mounts is there and of its kind, binds its sub-paths, and
// points the plan's mounts at the results. Returns a warning for each socket that has an empty file in its place.
// Blocks.
Result<std::vector<std::string>> PrepareMounts(const Pod& pod, const Container& container, const PathSettings& paths,
                                               ContainerPlan& plan);

}  // namespace podloop
