#pragma once

// When the node is under pressure and which pod must go. No I/O.

#include <map>
#include <vector>

#include "agent/stats/host_writes.h"
#include "agent/stats/meter.h"

namespace podloop {

enum class Scarce { kMemory, kDisk, kInodes, kPids };

inline bool IsAboutDisk(Scarce scarce) { return scarce == Scarce::kDisk || scarce == Scarce::kInodes; }

// The present level of a signal that has a threshold.
struct Reading {
  std::string_view signal;
  Scarce scarce = Scarce::kMemory;
  Level level;
  int64_t threshold = 0;  // The higher of the hard and the soft one.

  int64_t Headroom() const { return level.available - threshold; }
};
std::vector<Reading> ReadingsOf(const NodeLevels& levels, const EvictionSettings& settings);
// Shorter as memory or disk comes within reach of a fast writer.
Duration PauseAfter(const std::vector<Reading>& readings);

// A threshold that has been met for as long as its grace period.
struct Breach {
  std::string_view signal;
  Scarce scarce = Scarce::kMemory;
  bool hard = false;
  int64_t threshold = 0;
  int64_t available = 0;
};

class PressureTracker {
 public:
  explicit PressureTracker(const EvictionSettings& settings) : settings_(settings) {}

  // Memory first, and hard before soft. A breach lasts until the minimum reclaim is free as well.
  std::vector<Breach> Observe(const NodeLevels& levels, TimePoint now);
  // A condition outlasts its cause by the transition period.
  NodePressure Pressure(TimePoint now) const;

 private:
  struct Episode {
    TimePoint since;
    bool acted_on = false;
  };

  const EvictionSettings& settings_;
  std::map<std::pair<std::string_view, bool>, Episode> episodes_;  // By signal and hardness.
  std::map<Scarce, TimePoint> last_met_;
  TimePoint last_observed_;
};

struct Consumer {
  PodPtr pod;
  std::optional<int64_t> usage;  // Nothing if it could not be measured.
  int64_t cache = 0;             // The part of its memory that the kernel can take back.
  WallTime started_at{};
  bool partial = false;  // It uses at least that much.
  std::optional<HostUse> on_host{};
  int64_t added_on_host = 0;  // Known only of a culprit.
};

bool IsSparedFromEviction(const Pod& pod);
int64_t RequestOf(Scarce scarce, const Pod& pod);

// Puts the first to be evicted first, in the kubelet's order.
void RankForEviction(Scarce scarce, std::vector<Consumer>& consumers);
// The resource as the kubelet's messages name it.
std::string_view Name(Scarce scarce);
std::string EvictionMessage(const Breach& breach, const Consumer& consumer);

}  // namespace podloop
