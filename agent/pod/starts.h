#pragma once

#include "agent/pod/transition.h"

namespace podloop {

// The Running stage: brings the pod in line with its plan.
void KeepRunning(Transition& step);
// Nothing more is started until the volumes have been set up again.
void DoubtVolumes(Transition& step);
// Gives up whatever was being made ready for a start. A start that has been sent goes on.
void AbandonStarts(Transition& step);

}  // namespace podloop
