#pragma once

// What a pod takes from ConfigMaps and Secrets.

#include "api/references.h"

namespace podloop {

// Fails if an object or a key that the pod cannot do without is missing.
Task<Status> CheckData(References& references, PodPtr pod);
// Changes whenever an object that the pod's containers use does. Never empty.
Task<std::string> DataFingerprint(References& references, PodPtr pod);

}  // namespace podloop
