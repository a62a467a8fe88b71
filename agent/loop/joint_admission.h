#pragma once

#include "agent/loop/interfaces/pod_edit.h"
#include "agent/resources/admission.h"

namespace podloop {

// Finds those of `edits` that fit if they all happen at once, after the `settled` ones. So two pods can swap a port,
// and of two that want the same port only one gets it.
Refusals JudgeTogether(Admission room, std::span<const PodEdit> settled, std::span<const PodEdit> edits);

}  // namespace podloop
