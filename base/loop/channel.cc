#include "base/loop/channel.h"

#include <algorithm>

namespace podloop {

Select::~Select() {
  for (const Case& each : cases_) *each.wake = nullptr;
}

void Select::ServeRound() {
  for (const Case& each : cases_) {
    if (each.stats->depth > 0) each.serve();
  }
  // A further round waits behind the timers, or a flood would starve them.
  if (std::ranges::any_of(cases_, [](const Case& each) { return each.stats->depth > 0; })) round_.Start(0s);
}

std::vector<ChannelStats> Select::Stats() const {
  std::vector<ChannelStats> stats;
  stats.reserve(cases_.size());
  for (const Case& each : cases_) stats.push_back(*each.stats);
  return stats;
}

}  // namespace podloop
