#pragma once

#include "agent/loop/interfaces/pod_directory.h"
#include "api/event.h"
#include "base/loop/async.h"
#include "base/metrics.h"

namespace podloop {

inline constexpr Seconds kImmediateGrace = 1s;
inline constexpr Duration kLongestCleanup = 30s;

// Carries out evictions, reports them and counts them.
class Evictor {
 public:
  Evictor(Loop& loop, PodDirectory& pods, Recorder& recorder) : loop_(loop), pods_(pods), recorder_(recorder) {}

  bool IsIn(const PodUid& uid, std::initializer_list<PodStage> stages) const;
  std::vector<PodPtr> PodsIn(std::initializer_list<PodStage> stages) const;
  // Ends when the pod has given up what it held, or is taking too long.
  Task<> Evict(PodPtr pod, std::string signal, std::string message, Seconds grace, Duration least_back_off);
  void WriteMetrics(MetricsWriter& metrics) const;

 private:
  Loop& loop_;
  PodDirectory& pods_;
  Recorder& recorder_;
  std::map<std::string, uint64_t> evictions_;  // By signal.
};

}  // namespace podloop
