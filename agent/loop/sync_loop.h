#pragma once

#include <span>

#include "agent/loop/pod_config.h"
#include "base/loop/channel.h"
#include "runtime/pleg/pleg.h"
#include "status/status_manager.h"

namespace podloop {

// Everything that can wake the loop. Each channel holds at most one value a key.
struct SyncChannels {
  explicit SyncChannels(Loop& loop)
      : config(loop, "config"),
        pleg(loop, "pleg"),
        liveness(loop, "liveness"),
        readiness(loop, "readiness"),
        startup(loop, "startup"),
        sync_tick(loop, "sync"),
        housekeeping(loop, "housekeeping") {}

  void Send(PlegEvent event);
  void Send(ProbeResult result);

  Channel<Source> config;
  Channel<std::tuple<PodUid, ContainerId, PlegEvent::Kind>, PlegEvent> pleg;
  Channel<ContainerId, ProbeResult> liveness;
  Channel<ContainerId, ProbeResult> readiness;
  Channel<ContainerId, ProbeResult> startup;
  Channel<PodUid> sync_tick;
  Channel<std::monostate> housekeeping;
};

// Handlers only queue work for pod workers; none of them waits.
class SyncHandler {
 public:
  virtual ~SyncHandler() = default;
  virtual void HandlePodAdditions(std::span<const PodPtr> pods) = 0;
  virtual void HandlePodUpdates(std::span<const PodPtr> pods) = 0;
  virtual void HandlePodRemoves(std::span<const PodPtr> pods) = 0;
  // Pods that are gone are skipped.
  virtual void HandlePodSyncs(std::span<const PodUid> pods) = 0;
  virtual void HandlePodCleanups() = 0;
  // Whether the instance runs and is to go on running. A probe can outlast its container.
  virtual bool IsCurrent(const PodUid& pod, const ContainerId& container) const = 0;
};

// Sets `select` to serve the channels for as long as it lives.
void RunSyncLoop(Select& select, SyncChannels& channels, PodConfig& config, StatusManager& status,
                 SyncHandler& handler);

}  // namespace podloop
