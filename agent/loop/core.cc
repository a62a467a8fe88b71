#include "agent/loop/core.h"

namespace podloop {
namespace {

std::set<Source> ConfiguredSources(const CoreParts& parts) {
  std::set<Source> sources;
  for (const auto& [source, references] : parts.sources) sources.insert(source);
  return sources;
}

}  // namespace

Core::Core(const CoreParts& parts)
    : loop_(parts.loop),
      node_(parts.node),
      runtime_health_(parts.monitor.health()),
      checkpoints_(parts.checkpoints),
      status_(parts.status),
      channels_(parts.loop),
      config_(channels_.config, ConfiguredSources(parts)),
      records_(parts.checkpoints, parts.node.boot_id),
      node_runtime_(parts.runtime, parts.calls),
      pleg_(
          parts.loop, node_runtime_, parts.processes, [this](PlegEvent event) { channels_.Send(std::move(event)); },
          [this] { channels_.housekeeping.Send({}); }),
      groups_(parts.loop, node_runtime_),
      prober_(parts.loop, parts.prober, node_runtime_, pleg_),
      probes_(parts.loop, prober_, parts.recorder, [this](ProbeResult result) { channels_.Send(std::move(result)); }),
      allocators_(parts.loop, parts.allocators, [this](const PodUid& uid) { workers_.Retry(uid); }),
      workers_({.tools = {parts.loop, parts.runtime, runtime_health_, parts.calls, pleg_, groups_, starts_,
                          parts.images, parts.host, allocators_, parts.prober, records_, parts.recorder, metrics_,
                          parts.sources, parts.keep_evidence, parts.withdraw},
                .node = parts.node,
                .settings = parts.sync,
                .monitor = parts.monitor,
                .probes = probes_,
                .status = parts.status,
                .on_due = [this](const PodUid& uid) { channels_.sync_tick.Send(uid); },
                .runs_local_copy = [this] { return config_.IsHeardInPart(Source::kApi); }},
               parts.node_settings),
      requests_(parts.loop, workers_, records_),
      housekeeper_(parts.loop, pleg_, parts.host, allocators_, records_, config_, workers_, parts.doubts),
      select_(parts.loop),
      open_anyway_(parts.loop, [this] { workers_.Open(); }),
      runtime_changes_(parts.monitor.OnChange([this] { OnRuntimeChange(); })) {
  RunSyncLoop(select_, channels_, config_, parts.status, *this);
}

void Core::HandlePodAdditions(std::span<const PodPtr> pods) {
  for (const PodPtr& pod : pods) {
    workers_.Add(pod);
    if (pod->IsStatic()) housekeeper_.ReapNamesakes(*pod);
  }
}

void Core::HandlePodUpdates(std::span<const PodPtr> pods) {
  for (const PodPtr& pod : pods) workers_.Update(pod);
}

void Core::HandlePodRemoves(std::span<const PodPtr> pods) {
  for (const PodPtr& pod : pods) workers_.Remove(pod);
}

void Core::HandlePodSyncs(std::span<const PodUid> pods) {
  for (const PodUid& uid : pods) workers_.Send(uid, input::Sync());
}

void Core::HandlePodCleanups() {
  // Nothing is started or stopped before the runtime has said what it is and what it holds.
  if (!pleg_.has_listed() || runtime_health_.version.runtime_name.empty()) return;
  housekeeper_.Clean();
  // Admission must know of the pods that were here first, but one silent source must not hold up the others.
  if (!workers_.is_open() && housekeeper_.AwaitsStaticSource()) {
    open_anyway_.StartNoLaterThan(loop_.Now() + 2s);
  } else {
    workers_.Open();
  }
}

bool Core::IsCurrent(const PodUid& pod, const ContainerId& container) const {
  const PodWorker* worker = workers_.Find(pod);
  return worker != nullptr && worker->IsCurrent(container);
}

void Core::OnRuntimeChange() {
  if (!runtime_health_.problem.empty()) return;
  pleg_.RelistSoon();
  workers_.RetryAll();
}

Status Core::Health() const {
  if (const std::string& problem = runtime_health_.problem; !problem.empty()) return Error{problem};
  return pleg_.Health();
}

void Core::WriteMetrics(MetricsWriter& writer) const {
  writer.Gauge("kubelet_node_name", "The node's name.").Add(1, {{"node", node_.name}});
  workers_.WriteMetrics(writer);
  metrics_.Write(writer);
  pleg_.WriteMetrics(writer);
  const std::vector<ChannelStats> channels = Channels();
  writer.Gauge("podloop_channel_depth", "Values that wait on one of the sync loop's channels.");
  for (const ChannelStats& channel : channels) writer.Add(channel.depth, {{"channel", channel.name}});
  writer.Counter("podloop_channel_delivered_total", "Values that the sync loop has taken from a channel.");
  for (const ChannelStats& channel : channels) writer.Add(channel.delivered, {{"channel", channel.name}});
  writer.Histograms("podloop_channel_latency_seconds", "Time from a send on a channel until it has been handled.");
  for (const ChannelStats& channel : channels) writer.Add(channel.latency, {{"channel", channel.name}});
  writer.Gauge("podloop_checkpoint_problems", "Checkpoints that were set aside or cannot be written.")
      .Add(checkpoints_.problems().size());
}

}  // namespace podloop
