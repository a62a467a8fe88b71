#pragma once

#include "test/sim/subplot.h"

namespace podloop {

// Two DRA drivers, a cluster's pods that have claims on their devices, and the control plane that allocates them.
std::unique_ptr<Subplot> MakeDraSubplot(const Subplot::Stage& stage);

}  // namespace podloop
