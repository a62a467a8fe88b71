#include "agent/loop/sync_loop.h"

namespace podloop {

void SyncChannels::Send(PlegEvent event) { pleg.Send({event.pod, event.container, event.kind}, event); }

void SyncChannels::Send(ProbeResult result) {
  switch (result.kind) {
    case ProbeKind::kLiveness: liveness.Send(result.container, result); break;
    case ProbeKind::kReadiness: readiness.Send(result.container, result); break;
    case ProbeKind::kStartup: startup.Send(result.container, result); break;
  }
}

void RunSyncLoop(Select& select, SyncChannels& channels, PodConfig& config, StatusManager& status,
                 SyncHandler& handler) {
  const auto sync = [&handler](const PodUid& pod) { handler.HandlePodSyncs({&pod, 1}); };

  select.On(channels.config, [&](Source source, auto) {
    const PodChanges changes = config.TakeChanges(source);
    handler.HandlePodRemoves(changes.removes);
    handler.HandlePodAdditions(changes.additions);
    handler.HandlePodUpdates(changes.updates);
    if (changes.newly_heard) channels.housekeeping.Send({});
  });
  select.On(channels.pleg, [&status, sync](const auto&, const PlegEvent& event) {
    if (event.kind == PlegEvent::Kind::kProcessGone) status.SetContainerReadiness(event.pod, event.container, false);
    sync(event.pod);
  });
  select.On(channels.liveness, [&handler, sync](const auto&, const ProbeResult& result) {
    if (result.health == Health::kFailing && handler.IsCurrent(result.pod, result.container)) sync(result.pod);
  });
  select.On(channels.readiness, [&handler, &status, sync](const auto&, const ProbeResult& result) {
    if (!handler.IsCurrent(result.pod, result.container)) return;
    status.SetContainerReadiness(result.pod, result.container, result.health == Health::kPassing);
    sync(result.pod);
  });
  select.On(channels.startup, [&handler, &status, sync](const auto&, const ProbeResult& result) {
    if (!handler.IsCurrent(result.pod, result.container)) return;
    status.SetContainerStartup(result.pod, result.container, result.health == Health::kPassing);
    sync(result.pod);
  });
  select.On(channels.sync_tick, [sync](const PodUid& pod, auto) { sync(pod); });
  select.On(channels.housekeeping, [&handler](auto, auto) { handler.HandlePodCleanups(); });
}

}  // namespace podloop
