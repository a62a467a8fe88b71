#pragma once

#include "api/pod.h"
#include "api/settings.h"

namespace podloop {

bool ReadsEnvFiles(const Container& container);
// The value of each fileKeyRef, by its place in the container's env. It blocks, and never leaves the volume.
Result<std::map<size_t, std::string>> ReadEnvFiles(const Pod& pod, const Container& container,
                                                   const PathSettings& paths);

}  // namespace podloop
