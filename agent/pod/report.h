#pragma once

// What a pod's state looks like to others: its status, its probes, its record and its view.

#include "agent/pod/pod_state.h"
#include "probes/probe_manager.h"

namespace podloop {

// `last` is the status that was last given, by this agent or an earlier one.
PodStatus StatusOf(const PodState& state, std::string_view runtime_name, const NodeFacts& node, const PodStatus* last);
// Whether the pod's first status can be given. One that had ended before this agent began must not be shown alive
// for the length of a clean-up.
bool HasFirstStatus(const PodState& state);
// From when the pod as a whole is to stop until it has a sandbox to run in again.
bool IsLeaving(const PodState& state);
std::vector<ProbeTarget> ProbeTargetsOf(const PodState& state);
// Only once the pod has left Observing.
PodRecord RecordOf(const PodState& state);
// Less the status, and whether the pod is wanted.
PodView ViewOf(const PodState& state);

}  // namespace podloop
