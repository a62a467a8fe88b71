#pragma once

#include "agent/pod/pod_state.h"
#include "base/loop/checkpoints.h"

namespace podloop {

// What an earlier run of the agent left of one pod.
struct StoredPod {
  // The whole pod if stopping it takes its spec (sidecars, preStop hooks); otherwise its name and source alone.
  PodPtr pod;
  PodRecord record;
  // Of its last status, what does not follow from the record: its start time, addresses and times of transition.
  PodStatus shown;
};

// A pod of which only the name is known.
PodPtr BarePod(PodUid uid, std::string ns, std::string name, Source source);
std::optional<Source> SourceNamed(std::string_view name);
// Whether what is stored of one version of a pod will do to stop the next. A cluster's pod has a new version with each
// status that is written for it.
bool StoredAlike(const Pod& last, const Pod& next);

// Keeps one checkpoint a pod, so that an agent restart is invisible and a reboot loses no history.
class PodRecords {
 public:
  static constexpr CheckpointKind kKind{"pods", 2};

  PodRecords(Checkpoints& checkpoints, std::string boot_id);

  // The records that no worker has taken.
  const std::map<PodUid, StoredPod>& unclaimed() const { return unclaimed_; }
  std::optional<StoredPod> Take(const PodUid& uid);

  // `shown` may be null.
  void Save(const Pod& pod, const PodRecord& record, const PodStatus* shown);
  Task<Status> Flush(const PodUid& uid) { return checkpoints_.Flush(kKind, uid.value); }
  // Fails while the disk still has a stop that has been lifted, which the next agent would pass on to a namesake.
  Task<Status> FlushLiftedStops();
  void Erase(const PodUid& uid);

 private:
  void NoteStop(const PodUid& uid, bool parked);

  Checkpoints& checkpoints_;
  std::string boot_id_;
  std::map<PodUid, StoredPod> unclaimed_;
  std::set<PodUid> stopped_;  // Manifests' pods only, as is the next.
  std::set<PodUid> lifted_;
};

}  // namespace podloop
