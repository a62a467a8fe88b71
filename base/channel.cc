#include "base/channel.h"

namespace podloop {

Select::~Select() {
  for (const Case& each : cases_) *each.wake = nullptr;
}

void Select::ServeRound() {
  for (const Case& each : cases_) {
    if (each.stats->depth > 0) each.serve();
    if (each.stats->depth > 0 && !round_.due()) round_.Start(0s);
  }
}

std::vector<ChannelStats> Select::Stats() const {
  std::vector<ChannelStats> stats;
  stats.reserve(cases_.size());
  for (const Case& each : cases_) stats.push_back(*each.stats);
  return stats;
}

}  // namespace podloop
