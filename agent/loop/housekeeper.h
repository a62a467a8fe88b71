#pragma once

#include "agent/loop/interfaces/ownership.h"
#include "agent/loop/interfaces/pod_directory.h"
#include "agent/loop/pod_config.h"
#include "agent/loop/pod_workers.h"

namespace podloop {

// Finds what is on the node and belongs to no worker. It is removed only when its own source is sure not to want it;
// all else is left alone and listed.
class Housekeeper final : public UidHolders {
 public:
  Housekeeper(Loop& loop, const Pleg& pleg, PodHost& host, Allocators& allocators, const PodRecords& records,
              const PodConfig& config, PodWorkers& workers, std::map<Source, const SourceDoubts*> doubts)
      : loop_(loop),
        pleg_(pleg),
        host_(host),
        allocators_(allocators),
        records_(records),
        config_(config),
        workers_(workers),
        doubts_(std::move(doubts)) {}

  void Clean();
  // A static pod's earlier version must stop before it starts, whatever else is unknown.
  void ReapNamesakes(const Pod& pod);
  // Whether something on the node belongs to a static source that has not been heard in full.
  bool AwaitsStaticSource() const;
  std::vector<Leftover> Leftovers() const;

  bool HasListedRuntime() const override { return has_cleaned_; }
  std::optional<UidHolder> HolderOf(const PodUid& uid) const override;

 private:
  void Consider(const PodUid& uid, const ListedPod& pod);
  std::optional<Source> ConfiguredSourceOf(const ListedPod& pod) const;
  bool IsUnwanted(Source source, const PodUid& uid, const ListedPod& pod) const;
  std::set<Source> SourcesThatDisownFolders() const;
  bool MayBeWanted(const PodUid& folder) const;
  Task<> RemoveFolders();
  Task<> RemoveFolder(PodUid uid, std::map<PodUid, std::string>& stuck);
  bool IsClaimed(const PodUid& uid) const;
  void ReleaseReservations();
  Task<> ReleaseReservation(PodUid uid);

  Loop& loop_;
  const Pleg& pleg_;
  PodHost& host_;
  Allocators& allocators_;
  const PodRecords& records_;
  const PodConfig& config_;
  PodWorkers& workers_;
  std::map<Source, const SourceDoubts*> doubts_;  // A source that is not here is sure of nothing until heard in full.
  std::map<std::string, std::map<PodUid, ListedPod>> spared_;  // By namespace/name.
  std::map<PodUid, std::string> stuck_folders_;
  bool has_cleaned_ = false;  // Only then does Leftovers() name all that the runtime has listed.
  TimePoint next_folder_scan_;
  std::set<Source> scanned_for_;
  std::map<PodUid, std::string> stuck_reservations_;
  std::set<PodUid> releasing_;
  TaskGroup tasks_;
  TaskGroup releases_;
};

}  // namespace podloop
