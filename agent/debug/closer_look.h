#pragma once

#include "agent/debug/routes.h"

namespace podloop::debug {

// What facts gain from the disk and the runtime.
struct CloserLook {
  std::vector<MovedTag> moved_tags;
  std::vector<ExitEvidence> evidence;
  StringMap last_words;
};

Task<CloserLook> LookCloser(const Request& request, PodName name);
Facts With(Facts facts, CloserLook look);

}  // namespace podloop::debug
