#pragma once

// A host path with no type that is named like a socket or a lock may never come: add-ons mount the sockets of every
// runtime. So the container starts with an empty file there, and gets the real thing by mount propagation if it comes.

#include "api/pod.h"
#include "api/settings.h"
#include "base/result.h"

namespace podloop {

// Pure.
bool MayComeLate(const Volume& volume);
// These two block.
Status MakeStandIn(const std::string& stand_in, const std::string& pod_folder);
void CoverStandIns(const Pod& pod, const Volume& volume, const PathSettings& paths);

}  // namespace podloop
