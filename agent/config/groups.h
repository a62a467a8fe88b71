#pragma once

// From values to settings, with the checks that go beyond a value's type.

#include "agent/config/values.h"
#include "api/settings.h"

namespace podloop::config {

// Sources, the runtime, images, logs and what pods inherit.
void ReadPodSettings(Values& values, Settings& settings);
// The node's identity and size, cgroups, eviction and shutdown.
void ReadNodeSettings(Values& values, Settings& settings);
// The CPU, memory and topology managers. It follows ReadNodeSettings.
void ReadPinningSettings(Values& values, Settings& settings);
// Addresses, listeners and the cluster.
void ReadNetworkSettings(Values& values, Settings& settings);

}  // namespace podloop::config
