#pragma once

// From the JSON of a pod's volume or a PersistentVolume to the types that the agent acts on.

#include "api/references.h"

namespace podloop {

// `pod_name` names the claim of a generic ephemeral volume.
Volume ReadVolume(JsonView volume, std::string_view pod_name);
TrustBundleProjection ReadTrustBundle(JsonView source);
// Null for a hostPath.
std::shared_ptr<const PersistentVolume> ReadPersistentVolume(JsonView object);

}  // namespace podloop
