#pragma once

#include "api/event.h"

namespace podloop {

// Kubernetes Events go to the log as information or warnings; the timeline's finer entries only at debug level.
void LogEvent(const Pod* pod, const Event& event);

}  // namespace podloop
