#pragma once

#include "agent/apps/plan/app_state.h"
#include "agent/apps/plan/blueprint.h"

namespace podloop::apps {

// The running revision's. During a release each pod is also served as its own revision says, so that a changed selector
// or port loses no request.
std::vector<WantedService> WantedServices(const AppState& state, const Blueprints& blueprints);

}  // namespace podloop::apps
