#pragma once

#include <memory>

#include "api/pod_claims.h"
#include "base/json.h"

namespace podloop {

// Null for a pod that has no claims.
std::shared_ptr<const PodClaims> ReadPodClaims(JsonView spec, JsonView status);
// Adds what ReadPodClaims has read from a status.
void EncodeClaimStatuses(const PodClaims& claims, json::object& status);

}  // namespace podloop
