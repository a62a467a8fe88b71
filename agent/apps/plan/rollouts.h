#pragma once

// Each brings a workload's pods one step nearer to what it asks for.

#include "agent/apps/plan/replicas.h"

namespace podloop::apps {

// Also for a DaemonSet, and for a Pod that is kept running.
void RollDeployment(Replicas& set);
void RollStatefulSet(Replicas& set);

}  // namespace podloop::apps
