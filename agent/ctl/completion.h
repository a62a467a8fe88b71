#pragma once

#include "agent/ctl/verbs.h"

namespace podloop::ctl {

// Prints what could stand in place of the last word, a line each. Fails where a file name is wanted.
int Complete(const Verbs& verbs, Options options, const Strings& words);

}  // namespace podloop::ctl
