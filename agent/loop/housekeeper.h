#pragma once

#include "agent/loop/interfaces/pod_directory.h"
#include "agent/loop/pod_config.h"
#include "agent/loop/pod_workers.h"

namespace podloop {

// Finds what is on the node and belongs to no worker. It is removed only when its own source has been heard in full;
// all else is left alone and listed.
class Housekeeper {
 public:
  Housekeeper(Loop& loop, const Pleg& pleg, PodHost& host, const PodRecords& records, const PodConfig& config,
              PodWorkers& workers)
      : loop_(loop), pleg_(pleg), host_(host), records_(records), config_(config), workers_(workers) {}

  void Clean();
  // A static pod's earlier version must stop before it starts, whatever else is unknown.
  void ReapNamesakes(const Pod& pod);
  // Whether something on the node belongs to a static source that has not been heard in full.
  bool AwaitsStaticSource() const;
  std::vector<Leftover> Leftovers() const;

 private:
  void Consider(const PodUid& uid, const ListedPod& pod);
  std::optional<Source> ConfiguredSourceOf(const ListedPod& pod) const;
  Task<> RemoveFolders();
  bool IsClaimed(const PodUid& uid) const;

  Loop& loop_;
  const Pleg& pleg_;
  PodHost& host_;
  const PodRecords& records_;
  const PodConfig& config_;
  PodWorkers& workers_;
  std::map<std::string, std::map<PodUid, ListedPod>> spared_;  // By namespace/name.
  std::map<PodUid, std::string> stuck_folders_;
  std::optional<TimePoint> last_folder_scan_;
  TaskGroup tasks_;
};

}  // namespace podloop
