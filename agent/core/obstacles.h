#pragma once

#include <map>

#include "agent/core/pod_directory.h"

namespace podloop {

// What stands in the way of a pod, or of each of its containers, and when to try again.
class Obstacles {
 public:
  static constexpr std::string_view kWholePod{};

  // Notes a failure and backs off. True if it says something new, so that an event is due.
  bool Failed(std::string_view who, const Error& error, TimePoint now);
  // The same for a wait whose end is known, or that has none.
  bool Wait(std::string_view who, Obstacle obstacle);
  void Clear(std::string_view who);
  void ClearAll() { entries_.clear(); }
  // Something has changed that may have removed them.
  void RetryNow(TimePoint now);

  bool Blocks(std::string_view who, TimePoint now) const;
  int failures(std::string_view who) const;
  const Obstacle* Find(std::string_view who) const;
  std::map<std::string, Obstacle> OfContainers() const;
  // The earliest retry after `now`.
  std::optional<TimePoint> NextRetry(TimePoint now) const;

 private:
  struct Entry {
    Obstacle obstacle;
    int failures = 0;
  };
  std::map<std::string, Entry, std::less<>> entries_;
};

}  // namespace podloop
