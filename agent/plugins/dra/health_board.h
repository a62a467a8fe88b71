#pragma once

#include "agent/plugins/dra/endpoint.h"
#include "base/loop/loop.h"

namespace podloop::dra {

// What one instance of a driver has lately said of its devices.
class HealthBoard {
 public:
  HealthBoard(Loop& loop, std::function<void()> on_change);

  // A device that is left out keeps its last report until that expires.
  void Take(std::vector<HealthReport> reports);
  void Clear() { ForgetUpTo(TimePoint::max()); }
  Health Of(const Device& device) const;

 private:
  struct Entry {
    Health health = Health::kUnknown;
    TimePoint expires;
  };
  void ForgetUpTo(TimePoint limit);

  Loop& loop_;
  std::function<void()> on_change_;
  std::map<std::pair<std::string, std::string>, Entry> entries_;  // By pool and device.
  Timer expiry_;
};

}  // namespace podloop::dra
