#pragma once

#include <map>

#include "agent/loop/interfaces/ownership.h"
#include "agent/loop/interfaces/pod_sink.h"
#include "api/event.h"
#include "base/loop/loop.h"

namespace podloop {

// Sits between the cluster and the loop. A cluster's pod whose UID a static pod on the node has taken, by
// metadata.uid, waits here until that pod has gone.
class ClusterUidGuard final : public PodSink {
 public:
  ClusterUidGuard(Loop& loop, const UidHolders& holders, Recorder& recorder, PodSink& next);

  void Replace(Source source, std::vector<PodPtr> pods, bool complete) override;
  void Put(PodPtr pod) override;
  void Remove(const PodUid& uid) override;
  void Resync(const PodUid& uid) override;

 private:
  bool Withhold(const PodPtr& pod);
  void Recheck();

  const UidHolders& holders_;
  Recorder& recorder_;
  PodSink& next_;
  std::map<PodUid, PodPtr> withheld_;
  Timer recheck_;
};

}  // namespace podloop
