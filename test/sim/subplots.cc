#include "test/sim/device_subplot.h"
#include "test/sim/subplot.h"

namespace podloop {

std::vector<std::unique_ptr<Subplot>> ChooseSubplots(const Subplot::Stage& stage) {
  std::vector<std::unique_ptr<Subplot>> subplots;
  if (stage.dice.OneIn(2)) subplots.push_back(DeviceSubplot(stage));
  return subplots;
}

}  // namespace podloop
