#pragma once

#include "agent/releases/parts.h"

namespace podloop {

// Those of `ids` that are still here while the pod's tags name, or may be pulled as, something else.
Task<StringMap> ImagesToPin(ReleaseParts& parts, PodPtr pod, StringMap ids);
PodPtr WithImages(PodPtr pod, const StringMap& ids);

}  // namespace podloop
