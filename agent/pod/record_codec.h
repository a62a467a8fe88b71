#pragma once

// Format 2 of a pod's record.

#include "agent/pod/pod_state.h"

namespace podloop {

json::object EncodeRecord(const PodRecord& record);
// Readings of the monotonic clock mean nothing in another boot, so back-off starts afresh there.
PodRecord DecodeRecord(JsonView data, bool same_boot);

json::object EncodeShown(const PodStatus& status);
PodStatus DecodeShown(JsonView shown);

}  // namespace podloop
