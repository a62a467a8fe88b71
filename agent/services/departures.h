#pragma once

#include <map>

#include "agent/services/forwarding.h"

namespace podloop::services {

// Remembers for a moment which pods have stopped getting traffic, since requests may still be on their way.
class Departures {
 public:
  static constexpr Duration kLinger = 1s;

  // Takes all the pods that get traffic now.
  void Note(std::set<PodKey> serving, TimePoint now) {
    std::erase_if(quiet_at_, [&](const auto& entry) { return entry.second <= now; });
    for (const PodKey pod : serving_) {
      if (!serving.contains(pod)) quiet_at_[pod] = now + kLinger;
    }
    serving_ = std::move(serving);
  }
  bool IsServing(PodKey pod) const { return serving_.contains(pod); }
  // When the last request to it should have ended.
  TimePoint QuietAt(PodKey pod) const {
    const auto found = quiet_at_.find(pod);
    return found == quiet_at_.end() ? TimePoint() : found->second;
  }

 private:
  std::set<PodKey> serving_;
  std::map<PodKey, TimePoint> quiet_at_;
};

}  // namespace podloop::services
