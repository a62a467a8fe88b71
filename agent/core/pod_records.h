#pragma once

#include "agent/core/pod_memory.h"
#include "base/checkpoints.h"

namespace podloop {

// What an earlier run of the agent left of one pod.
struct PodRecord {
  // The whole pod if stopping it takes its spec (sidecars, preStop hooks); otherwise its name and source alone.
  PodPtr pod;
  PodStatus status;
  PodMemory memory;
};

// A pod of which only the name is known.
PodPtr BarePod(PodUid uid, std::string ns, std::string name, Source source);
std::optional<Source> SourceNamed(std::string_view name);

// Keeps one checkpoint a pod, so that an agent restart is invisible and a reboot loses no history.
class PodRecords {
 public:
  static constexpr CheckpointKind kKind{"pods", 1};

  PodRecords(Checkpoints& checkpoints, std::string boot_id);

  // The records that no worker has taken.
  const std::map<PodUid, PodRecord>& unclaimed() const { return unclaimed_; }
  std::optional<PodRecord> Take(const PodUid& uid);

  void Save(const Pod& pod, const PodStatus& status, const PodMemory& memory);
  Task<Status> Flush(const PodUid& uid) { return checkpoints_.Flush(kKind, uid.value); }
  void Erase(const PodUid& uid) { checkpoints_.Erase(kKind, uid.value); }

 private:
  Checkpoints& checkpoints_;
  std::string boot_id_;
  std::map<PodUid, PodRecord> unclaimed_;
};

}  // namespace podloop
