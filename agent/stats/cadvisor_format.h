#pragma once

#include "agent/stats/pieces.h"
#include "agent/stats/survey.h"
#include "api/node.h"

namespace podloop {

// The text of /metrics/cadvisor.
Pieces EncodeCadvisorMetrics(const NodeFacts& node, Survey survey);

}  // namespace podloop
