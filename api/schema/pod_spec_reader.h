#pragma once

// From the JSON of a v1 PodSpec to the types that the agent acts on. Any JSON is safe to read.

#include "api/pod.h"

namespace podloop {

// `pod_name` names the claims of generic ephemeral volumes.
PodSpec ReadPodSpec(JsonView spec, std::string_view pod_name);

}  // namespace podloop
