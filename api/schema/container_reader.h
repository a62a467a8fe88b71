#pragma once

// From the JSON of a pod's containers to the types that the agent acts on. Any JSON is safe to read.

#include "api/container.h"
#include "base/json.h"

namespace podloop {

// In the order of PodSpec::containers.
std::vector<Container> ReadContainers(JsonView spec);

// The parts of a container that a pod or a volume has too.
Resources ReadResources(JsonView resources);
ResourceList ReadResourceList(JsonView list);
SharedSecurity ReadSharedSecurity(JsonView context);
RestartPolicy ReadRestartPolicy(JsonView policy);
PullPolicy ReadPullPolicy(JsonView policy);
DataRef ReadDataRef(JsonView ref, DataKind kind);
ResourceRef ReadResourceRef(JsonView ref);

}  // namespace podloop
