#pragma once

#include <string>

#include "status/pod_view.h"

namespace podloop::debug {

// The STATUS column, as kubectl would show it, but naming what holds up a whole pod.
std::string StatusWord(const PodView& view);
// The same for one container. One that podloop stopped is Killed where the runtime would say Completed.
std::string StateWord(const PodView& view, const ContainerStatus& status);

}  // namespace podloop::debug
