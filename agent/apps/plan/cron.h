#pragma once

#include "agent/apps/plan/turn.h"

namespace podloop::apps {

// Makes a run for each CronJob whose time has come, starts its pods, and keeps each history within its limits.
void FollowSchedules(Turn& turn);

}  // namespace podloop::apps
