#include "test/sim/csi_subplot.h"
#include "test/sim/device_subplot.h"
#include "test/sim/dra_subplot.h"
#include "test/sim/subplot.h"

namespace podloop {

std::vector<std::unique_ptr<Subplot>> ChooseSubplots(const Subplot::Stage& stage) {
  std::vector<std::unique_ptr<Subplot>> subplots;
  if (stage.dice.OneIn(2)) subplots.push_back(DeviceSubplot(stage));
  if (stage.clustered && !stage.dice.OneIn(4)) subplots.push_back(MakeDraSubplot(stage));
  if (stage.clustered && !stage.dice.OneIn(4)) subplots.push_back(MakeCsiSubplot(stage));
  return subplots;
}

}  // namespace podloop
