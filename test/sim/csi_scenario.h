#pragma once

#include "test/sim/driver_scenario.h"

namespace podloop {

// CSI drivers, and claims and inline volumes for a cluster's pods.
std::unique_ptr<DriverScenario> MakeCsiScenario(const DriverScenario::Parts& parts);

}  // namespace podloop
