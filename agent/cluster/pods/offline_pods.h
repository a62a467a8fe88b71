#pragma once

#include <map>

#include "agent/loop/interfaces/pod_sink.h"
#include "base/loop/checkpoints.h"
#include "status/status_manager.h"

namespace podloop {

// Stands between the API source and the sync loop under --offline-autonomy. It keeps a copy of the cluster's pods on
// disk, and runs that copy if the server has not listed them within ten seconds of start-up.
class OfflinePods final : public PodSink {
 public:
  static constexpr CheckpointKind kKind{"cluster-pods", 1};

  OfflinePods(Loop& loop, Checkpoints& checkpoints, StatusManager& statuses, PodSink& next);

  void Replace(Source source, std::vector<PodPtr> pods, bool complete) override;
  void Put(PodPtr pod) override { next_.Put(Keep(std::move(pod))); }
  void Remove(const PodUid& uid) override;
  void Resync(const PodUid& uid) override { next_.Resync(uid); }

  bool running_copy() const { return running_copy_; }

 private:
  void Load(const Checkpoints::Record& record);
  void RunCopy();
  PodPtr Keep(PodPtr pod);
  void Forget(const PodUid& uid);
  void OnStatus(const PodUid& uid);

  Checkpoints& checkpoints_;
  const StatusManager& statuses_;
  PodSink& next_;
  std::map<PodUid, PodPtr> kept_;
  bool running_copy_ = false;
  Timer patience_;
  Subscription status_changes_;
};

}  // namespace podloop
