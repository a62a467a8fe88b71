#pragma once

// Format 2 of a pod's record.

#include "agent/pod/pod_state.h"

namespace podloop {

json::object EncodeRecord(const PodRecord& record);
// Readings of the monotonic clock mean nothing in another boot, so back-off starts afresh there.
PodRecord DecodeRecord(JsonView data, bool same_boot);

json::object EncodeShown(const PodStatus& status);
PodStatus DecodeShown(JsonView shown);
// Whether what is stored of `last` holds for `next`, which follows it. Times change only with what they are the time
// of.
bool ShownAlike(const PodStatus& last, const PodStatus& next);

}  // namespace podloop
