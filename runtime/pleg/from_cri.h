#pragma once

// What the runtime's answers mean to a pod. Pure.

#include "runtime/cri_types.h"

namespace podloop {

ObservedSandbox SandboxFrom(const cri::SandboxEntry& entry, cri::SandboxStatus status);
Instance InstanceFrom(const cri::ContainerEntry& entry, cri::ContainerStatus status);

}  // namespace podloop
