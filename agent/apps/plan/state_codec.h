#pragma once

#include "agent/apps/plan/app_state.h"

namespace podloop::apps {

inline constexpr int kStateFormat = 1;
json::value StoreState(const AppState& state);
AppState LoadState(JsonView stored);

}  // namespace podloop::apps
