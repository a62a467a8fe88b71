#pragma once

// What containerd tells of its configuration in a verbose Status.

#include <optional>

#include "base/json.h"
#include "runtime/cri_types.h"

namespace podloop::cri {

// Null for other runtimes.
json::value ContainerdConfig(const RuntimeStatus& status);
// That of the default handler. Nothing if that is not runc's shim, whose option it is.
std::optional<CgroupDriver> CgroupDriverIn(JsonView config);

}  // namespace podloop::cri
