#include "test/sim/subplot.h"

namespace podloop {

std::vector<std::unique_ptr<Subplot>> ChooseSubplots(const Subplot::Stage& /*stage*/) {
  std::vector<std::unique_ptr<Subplot>> subplots;
  return subplots;
}

}  // namespace podloop
