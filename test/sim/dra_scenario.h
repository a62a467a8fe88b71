#pragma once

#include "test/sim/driver_scenario.h"

namespace podloop {

// Two DRA drivers, a cluster's pods that have claims on their devices, and the control plane that allocates them.
std::unique_ptr<DriverScenario> MakeDraScenario(const DriverScenario::Parts& parts);

}  // namespace podloop
