#include "agent/core/core.h"

namespace podloop {
namespace {

std::set<Source> ConfiguredSources(const CoreParts& parts) {
  std::set<Source> sources;
  for (const auto& [source, references] : parts.sources) sources.insert(source);
  return sources;
}

}  // namespace

Core::Core(const CoreParts& parts)
    : channels_(parts.loop),
      config_(channels_.config, ConfiguredSources(parts)),
      records_(parts.checkpoints, parts.node.boot_id),
      node_runtime_(parts.runtime, parts.calls),
      pleg_(
          parts.loop, node_runtime_, parts.processes, [this](PlegEvent event) { channels_.Send(std::move(event)); },
          [this] { channels_.housekeeping.Send({}); }),
      probes_(parts.loop, parts.prober, parts.recorder,
              [this](ProbeResult result) { channels_.Send(std::move(result)); }),
      context_{parts, pleg_, probes_, records_, metrics_},
      workers_(context_, channels_.sync_tick),
      housekeeper_(context_, config_, workers_),
      select_(parts.loop),
      patience_(parts.loop, [this] { workers_.Open(); }),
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
  for (const PodUid& uid : pods) {
    if (PodWorker* worker = workers_.Find(uid)) worker->Sync();
  }
}

void Core::HandlePodCleanups() {
  // Nothing is started or stopped before the runtime has said what it is and what it holds.
  if (!pleg_.has_listed() || context_.monitor.health().version.runtime_name.empty()) return;
  housekeeper_.Clean();
  // Admission must know of the pods that were here first, but one silent source must not hold up the others.
  if (!workers_.is_open() && housekeeper_.AwaitsStaticSource()) {
    patience_.StartNoLaterThan(context_.loop.Now() + 2s);
  } else {
    workers_.Open();
  }
}

bool Core::IsCurrent(const PodUid& pod, const ContainerId& container) const {
  const PodWorker* worker = workers_.Find(pod);
  return worker != nullptr && worker->IsCurrent(container);
}

void Core::OnRuntimeChange() {
  if (!context_.monitor.health().problem.empty()) return;
  pleg_.RelistSoon();
  workers_.RetryAll();
}

Task<> Core::Evict(PodUid uid, Verdict verdict, Seconds grace) {
  if (PodWorker* worker = workers_.Find(uid)) worker->Fail(std::move(verdict), grace);
  co_await workers_.Await(uid, &PodWorker::is_released);
}

Task<> Core::StopForShutdown(PodUid uid, Seconds grace) {
  PodWorker* worker = workers_.Find(uid);
  if (worker == nullptr) co_return;
  if (worker->pod()->IsStatic()) {
    worker->Pause(grace);
  } else {
    worker->Fail({"Terminated", "Pod was terminated in response to imminent node shutdown."}, grace);
  }
  co_await workers_.Await(uid, [](const PodWorker& each) { return each.stage() >= PodStage::kFinished; });
}

bool Core::HasHeardStaticSources() const {
  const auto heard = [&](Source source) { return !config_.IsConfigured(source) || config_.IsHeardInFull(source); };
  return heard(Source::kFile) && heard(Source::kHttp);
}

Status Core::Health() const {
  if (const std::string& problem = context_.monitor.health().problem; !problem.empty()) return Error{problem};
  return pleg_.Health();
}

void Core::WriteMetrics(MetricsWriter& writer) const {
  writer.Gauge("kubelet_node_name", "The node's name.").Add(1, {{"node", context_.node.name}});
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
      .Add(context_.checkpoints.problems().size());
}

}  // namespace podloop
