#pragma once

// Records made from a displayed status: the API server's, or the one that format 1 stored.

#include "agent/pod/pod_state.h"

namespace podloop {

PodRecord RecordFromStatus(const PodStatus& status);
PodRecord MigrateFormat1(JsonView data, bool same_boot);

}  // namespace podloop
