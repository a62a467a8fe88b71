#pragma once

#include <map>

#include "agent/eviction/blame.h"
#include "agent/eviction/consumer_meter.h"
#include "agent/eviction/evictor.h"

namespace podloop {

// Keeps a baseline for each signal, and by it finds the manifest's pod that has caused a shortage.
class CulpritFinder {
 public:
  CulpritFinder(Loop& loop, const PodDirectory& pods, const Evictor& evictor, ConsumerMeter& consumers)
      : loop_(loop), pods_(pods), evictor_(evictor), consumers_(consumers) {}

  // Pods are measured only when a level has moved far, so a quiet node pays nothing for this.
  Task<> KeepBaselines(std::vector<Reading> readings);
  Task<std::optional<Consumer>> Find(Reading reading);
  // The pod has been evicted.
  void Forget(const PodUid& uid);

 private:
  bool IsOutOfDate(const Reading& reading, const std::vector<PodPtr>& pods) const;
  void SetBaseline(const Reading& reading, const std::vector<Consumer>& consumers);
  // Empty if no manifest's pod could be blamed.
  std::vector<PodPtr> PodsToCompare() const;

  Loop& loop_;
  const PodDirectory& pods_;
  const Evictor& evictor_;
  ConsumerMeter& consumers_;
  // All by signal. The runtime measures writable layers only now and then, hence the two delays for a disk.
  std::map<std::string_view, Baseline> baselines_;
  std::map<std::string_view, TimePoint> retake_at_;     // When the baseline is taken once more.
  std::map<std::string_view, TimePoint> blameless_at_;  // When the finding that no pod is the cause stands.
};

}  // namespace podloop
