#pragma once

#include "agent/loop/housekeeper.h"
#include "agent/loop/pod_requests.h"
#include "agent/loop/shared_shim_prober.h"
#include "agent/loop/sync_loop.h"

namespace podloop {

// What the sync loop needs from outside. `main` passes the real things and the simulator its own.
struct CoreParts {
  Loop& loop;
  Runtime& runtime;
  CallTracker& calls;
  RuntimeMonitor& monitor;
  ProcessWatcher& processes;
  ImagePuller& images;
  PodHost& host;
  Prober& prober;
  StatusManager& status;
  Checkpoints& checkpoints;
  Recorder& recorder;
  const NodeFacts& node;
  NodeSettings node_settings;
  SyncSettings sync;
  std::map<Source, References*> sources;
  std::function<Task<>(PodPtr, Instance)> keep_evidence{};
  std::map<Source, const SourceDoubts*> doubts{};
  std::vector<Allocator*> allocators{};  // They must outlive the core.
  // Returns once no new traffic reaches what the pod's status now shows as leaving or not ready. It is awaited, for a
  // few seconds at most, before a container's preStop hook or stop. The pod may have no status.
  std::function<Task<>(PodUid)> withdraw{};
};

// The sync loop with all that it drives, put together. Sources feed sink(); everyone else reads and acts through
// PodDirectory, status() and probes().
class Core final : public PodDirectory, private SyncHandler {
 public:
  explicit Core(const CoreParts& parts);

  PodSink& sink() { return config_; }
  StatusManager& status() { return status_; }
  const ProbeManager& probes() const { return probes_; }
  const Allocators& allocators() const { return allocators_; }
  // For a change in the node's facts.
  void ResyncAll() { workers_.RetryAll(); }
  // For a change that matters to admission alone.
  void RetryRefused() { workers_.ReconsiderSoon(); }
  // JudgeTogether, on this node as it is now.
  Refusals JudgeEdits(std::span<const PodEdit> settled, std::span<const PodEdit> edits) const {
    return workers_.JudgeEdits(settled, edits);
  }
  // Before the agent exits: sees each start that has been sent through, and sends no more.
  Task<> Drain() { return workers_.Drain(); }
  const UidHolders& uid_holders() const { return housekeeper_; }
  std::vector<ChannelStats> Channels() const { return select_.Stats(); }
  // Fails, with the cause, when the runtime or the loop is stuck.
  Status Health() const;
  void WriteMetrics(MetricsWriter& writer) const;

  std::vector<PodUid> Uids() const override { return workers_.Uids(); }
  std::optional<PodView> Find(const PodUid& uid) const override { return workers_.View(uid); }
  std::vector<Leftover> Leftovers() const override { return housekeeper_.Leftovers(); }
  std::optional<Cause> WouldRefuse(const Pod& pod) const override { return workers_.WouldRefuse(pod); }
  Task<Status> Restart(PodUid uid, std::string why) override {
    return requests_.Restart(std::move(uid), std::move(why));
  }
  Task<Status> Stop(PodUid uid) override { return requests_.Park(std::move(uid), /*parked=*/true); }
  Task<Status> Start(PodUid uid) override { return requests_.Park(std::move(uid), /*parked=*/false); }
  Task<> Evict(PodUid uid, Cause cause, Seconds grace, Duration least_back_off) override {
    return requests_.Evict(std::move(uid), std::move(cause), grace, least_back_off);
  }
  Task<> StopForShutdown(PodUid uid, Seconds grace) override {
    return requests_.StopForShutdown(std::move(uid), grace);
  }

 private:
  void HandlePodAdditions(std::span<const PodPtr> pods) override;
  void HandlePodUpdates(std::span<const PodPtr> pods) override;
  void HandlePodRemoves(std::span<const PodPtr> pods) override;
  void HandlePodSyncs(std::span<const PodUid> pods) override;
  void HandlePodCleanups() override;
  bool IsCurrent(const PodUid& pod, const ContainerId& container) const override;
  void OnRuntimeChange();

  Loop& loop_;
  const NodeFacts& node_;
  const RuntimeHealth& runtime_health_;
  const Checkpoints& checkpoints_;
  StatusManager& status_;
  SyncChannels channels_;
  PodConfig config_;
  PodRecords records_;
  WorkerMetrics metrics_;
  TrackedRuntime node_runtime_;
  Pleg pleg_;
  ShimGroups groups_;
  StartTurnstiles starts_{loop_};
  SharedShimProber prober_;
  ProbeManager probes_;
  Allocators allocators_;
  PodWorkers workers_;
  PodRequests requests_;
  Housekeeper housekeeper_;
  Select select_;
  Timer open_anyway_;  // Ends the wait for a silent source.
  Subscription runtime_changes_;
};

}  // namespace podloop
