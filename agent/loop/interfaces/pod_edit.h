#pragma once

#include <optional>
#include <span>
#include <vector>

#include "api/pod.h"
#include "api/reason.h"

namespace podloop {

// A static pod that is to take the place of another.
struct PodEdit {
  PodPtr from;  // May be null.
  PodPtr to;    // Null only in a settled edit, for a pod that just goes.
};

// For each of some edits, why the node would refuse it; nothing if it fits.
using Refusals = std::vector<std::optional<Cause>>;

}  // namespace podloop
