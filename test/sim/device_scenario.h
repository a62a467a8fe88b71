#pragma once

#include "test/sim/driver_scenario.h"

namespace podloop {

// A device plugin that starts late, fails, hangs, dies and is replaced, and whose devices break.
std::unique_ptr<DriverScenario> MakeDeviceScenario(const DriverScenario::Parts& parts);

}  // namespace podloop
