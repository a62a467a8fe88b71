#pragma once

#include "test/sim/subplot.h"

namespace podloop {

// A device plugin that starts late, fails, hangs, dies and is replaced, and whose devices break.
std::unique_ptr<Subplot> DeviceSubplot(const Subplot::Stage& stage);

}  // namespace podloop
