#include "test/sim/driver_scenario.h"

#include "test/sim/csi_scenario.h"
#include "test/sim/device_scenario.h"
#include "test/sim/dra_scenario.h"

namespace podloop {

std::vector<std::unique_ptr<DriverScenario>> ChooseDriverScenarios(const DriverScenario::Parts& parts) {
  std::vector<std::unique_ptr<DriverScenario>> scenarios;
  if (parts.dice.OneIn(2)) scenarios.push_back(MakeDeviceScenario(parts));
  if (parts.clustered && !parts.dice.OneIn(4)) scenarios.push_back(MakeDraScenario(parts));
  if (parts.clustered && !parts.dice.OneIn(4)) scenarios.push_back(MakeCsiScenario(parts));
  return scenarios;
}

}  // namespace podloop
