#pragma once

// The steps in making a Pod from JSON that all sources share.

#include "api/pod.h"

namespace podloop {

// Without kubernetes.io/config.*: a manifest that was dumped from a running pod has those of that run.
StringMap OwnAnnotations(JsonView metadata);
// `pod` comes with its name, source, annotations, lost fields and any QoS class that the API server has given it.
PodPtr WithSpec(Pod pod, JsonView metadata, JsonView spec);

}  // namespace podloop
