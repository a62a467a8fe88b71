#pragma once

// The restart rule RestartAllContainers. The sandbox and the volumes stay, and the pod begins again in them.

#include "agent/pod/transition.h"

namespace podloop {

// Marks every instance for a rerun if an exit calls for that. False while it waits for a start under way to be seen.
bool NoteRestartOfAll(Transition& step);
// Whether an instance of the earlier round still runs. Nothing is started until none does.
bool IsRestartingAll(const PodState& state);

}  // namespace podloop
