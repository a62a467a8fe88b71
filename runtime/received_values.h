#pragma once

// What a container was given that its manifest does not spell out. It is learnt from the runtime, so it holds after an
// agent restart, and after a Secret has been edited or removed.

#include "api/redaction.h"
#include "runtime/cri_types.h"

namespace podloop {

// Whether there is anything to learn.
bool ReceivesValues(const Pod& pod);
// From a verbose status. Nothing if the runtime does not say.
std::optional<StringMap> VariablesIn(const cri::ContainerStatus& status);
// Hides the container's variables, and the Secrets and tokens that it mounts. It blocks.
void HideReceivedValues(const Pod& pod, const cri::ContainerStatus& status, Redaction& redaction);

}  // namespace podloop
