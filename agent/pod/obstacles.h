#pragma once

#include <map>

#include "status/pod_view.h"

namespace podloop {

// One line of a pod's work. Trouble in one holds up no other.
struct Concern {
  // Of those about the whole pod, the first is shown.
  enum Kind {
    kSpec,
    kLook,
    kStop,
    kEviction,
    kReserve,
    kVolumes,
    kSandbox,
    kUnreserve,
    kRelease,
    kResize,
    kGarbage,
    kStart,
    kPostStart
  };
  Kind kind;
  std::string container{};  // For the last two.
  auto operator<=>(const Concern&) const = default;
};

// What stands in the way of a pod's work, and when to try again.
class Obstacles {
 public:
  // Notes a failure and backs off. True if it says something new, so that an event is due.
  bool Failed(const Concern& concern, const Error& error, TimePoint now);
  // The same for a wait whose end is known, or that has none.
  bool Wait(const Concern& concern, Obstacle obstacle);
  void Clear(const Concern& concern) { entries_.erase(concern); }
  void Clear(Concern::Kind kind);
  // Something has changed that may have removed them.
  void RetryNow(TimePoint now);

  bool Blocks(const Concern& concern, TimePoint now) const;
  int failures(const Concern& concern) const;
  const Obstacle* Find(const Concern& concern) const;
  const Obstacle* OfPod() const;
  std::map<std::string, Obstacle> OfContainers() const;
  // The earliest retry after `now`.
  std::optional<TimePoint> NextRetry(TimePoint now) const;

 private:
  struct Entry {
    Obstacle obstacle;
    int failures = 0;
  };
  std::map<Concern, Entry> entries_;
};

}  // namespace podloop
