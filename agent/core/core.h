#pragma once

#include "agent/core/housekeeper.h"

namespace podloop {

// The sync loop with all that it drives, put together. Sources feed sink(); everyone else reads and acts through
// PodDirectory, status() and probes().
class Core final : public PodDirectory, private SyncHandler {
 public:
  explicit Core(const CoreParts& parts);

  PodSink& sink() { return config_; }
  StatusManager& status() { return context_.status; }
  const ProbeManager& probes() const { return probes_; }
  // For a change in the node's facts.
  void ResyncAll() { workers_.RetryAll(); }
  bool HasHeardStaticSources() const;
  std::vector<ChannelStats> Channels() const { return select_.Stats(); }
  // Fails, with the cause, when the runtime or the loop is stuck.
  Status Health() const;
  void WriteMetrics(MetricsWriter& writer) const;

  std::vector<PodUid> Uids() const override { return workers_.Uids(); }
  std::optional<PodView> Find(const PodUid& uid) const override { return workers_.View(uid); }
  std::vector<Leftover> Leftovers() const override { return housekeeper_.Leftovers(); }
  std::optional<Verdict> WouldRefuse(const Pod& pod) const override { return workers_.WouldRefuse(pod); }
  Task<Status> Restart(PodUid uid, std::string why) override {
    return workers_.Restart(std::move(uid), std::move(why));
  }
  Task<> Evict(PodUid uid, Verdict verdict, Seconds grace) override;
  Task<> StopForShutdown(PodUid uid, Seconds grace) override;

 private:
  void HandlePodAdditions(std::span<const PodPtr> pods) override;
  void HandlePodUpdates(std::span<const PodPtr> pods) override;
  void HandlePodRemoves(std::span<const PodPtr> pods) override;
  void HandlePodSyncs(std::span<const PodUid> pods) override;
  void HandlePodCleanups() override;
  bool IsCurrent(const PodUid& pod, const ContainerId& container) const override;
  void OnRuntimeChange();

  SyncChannels channels_;
  PodConfig config_;
  PodRecords records_;
  WorkerMetrics metrics_;
  TrackedRuntime node_runtime_;
  Pleg pleg_;
  ProbeManager probes_;
  WorkerContext context_;
  PodWorkers workers_;
  Housekeeper housekeeper_;
  Select select_;
  Timer patience_;
  Subscription runtime_changes_;
};

}  // namespace podloop
