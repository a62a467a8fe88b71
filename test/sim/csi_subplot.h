#pragma once

#include "test/sim/subplot.h"

namespace podloop {

// CSI drivers, and claims and inline volumes for a cluster's pods.
std::unique_ptr<Subplot> MakeCsiSubplot(const Subplot::Stage& stage);

}  // namespace podloop
