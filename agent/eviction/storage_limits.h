#pragma once

#include <set>

#include "agent/eviction/evictor.h"
#include "agent/stats/meter.h"

namespace podloop {

// Evicts the pods that outgrow an ephemeral-storage limit or the sizeLimit of an emptyDir.
class StorageLimits {
 public:
  StorageLimits(Loop& loop, Meter& meter, Evictor& evictor, Recorder& recorder);

 private:
  Task<> Watch();
  bool Enforce(const PodPtr& pod, const PodDisk& disk);

  Loop& loop_;
  Meter& meter_;
  Evictor& evictor_;
  Recorder& recorder_;
  std::set<PodUid> overrunning_;  // For those that are spared, the present overrun has been reported.
  TaskGroup tasks_;
};

}  // namespace podloop
