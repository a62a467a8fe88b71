#pragma once

// What a runtime would ignore rather than refuse.

#include "runtime/runtime_health.h"

namespace podloop::cri {

// False for any other runtime, and for a version that cannot be read.
bool IsContainerdBefore(const Version& runtime, int major, int minor);
// Null if the runtime does not list it. The default's name is empty.
const RuntimeHandler* FindHandler(const RuntimeStatus& runtime, std::string_view name);
// Fails, naming the field, if the pod would run with less than it asks for.
Status CheckAbilities(const Pod& pod, const RuntimeHealth& runtime, std::string_view handler);

}  // namespace podloop::cri
