#pragma once

#include <functional>
#include <set>

#include "agent/eviction/eviction_rules.h"
#include "agent/loop/interfaces/pod_directory.h"

namespace podloop {

// Measures how much pods use of what a signal is about. Within one round their disks are walked once, for all signals.
class ConsumerMeter {
 public:
  using HostPathMeter = std::function<Task<std::optional<HostUse>>(PodPtr, uint64_t filesystem)>;

  // `victims` have been evicted under pressure, and do not run again yet. `host_paths` may be null.
  ConsumerMeter(Loop& loop, Meter& meter, const PodDirectory& pods, const std::set<PodUid>& victims,
                HostPathMeter host_paths)
      : loop_(loop), meter_(meter), pods_(pods), victims_(victims), host_paths_(std::move(host_paths)) {}

  // The readings that follow are of these levels.
  void BeginRound(const NodeLevels& levels) { levels_ = levels; }
  void EndRound() { disks_.clear(); }

  Task<std::vector<Consumer>> Measure(Reading reading, std::vector<PodPtr> pods);
  WallTime StartOf(const PodUid& uid) const;

 private:
  bool HasGivenUpAll(const PodUid& uid) const;
  Task<> WalkDisks(std::vector<PodPtr> pods);
  Task<std::optional<HostUse>> MeasureOnHost(Reading reading, PodPtr pod);

  Loop& loop_;
  Meter& meter_;
  const PodDirectory& pods_;
  const std::set<PodUid>& victims_;
  HostPathMeter host_paths_;
  NodeLevels levels_;
  PodDisks disks_;
};

}  // namespace podloop
