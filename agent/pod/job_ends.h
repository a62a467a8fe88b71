#pragma once

#include "agent/pod/transition.h"

namespace podloop {

// Takes in the end of any job but a look that succeeded. Returns the stage that it leads to, if any.
std::optional<Stage> NoteJobEnd(Transition& step, const Job& job, const input::JobEnded& ended);

}  // namespace podloop
