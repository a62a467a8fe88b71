#include "agent/plugins/csi/volume_meter.h"

#include <array>

namespace podloop::csi {
namespace {

struct Series {
  std::string_view name;
  std::string_view help;
  std::optional<VolumeUsage::Figures> VolumeUsage::* unit;
  int64_t VolumeUsage::Figures::* figure;
};
constexpr auto kSeries = std::to_array<Series>({
    {"kubelet_volume_stats_capacity_bytes", "The volume's size.", &VolumeUsage::bytes, &VolumeUsage::Figures::capacity},
    {"kubelet_volume_stats_used_bytes", "Bytes in use.", &VolumeUsage::bytes, &VolumeUsage::Figures::used},
    {"kubelet_volume_stats_available_bytes", "Bytes free.", &VolumeUsage::bytes, &VolumeUsage::Figures::available},
    {"kubelet_volume_stats_inodes", "The volume's inodes.", &VolumeUsage::inodes, &VolumeUsage::Figures::capacity},
    {"kubelet_volume_stats_inodes_used", "Inodes in use.", &VolumeUsage::inodes, &VolumeUsage::Figures::used},
    {"kubelet_volume_stats_inodes_free", "Inodes free.", &VolumeUsage::inodes, &VolumeUsage::Figures::available},
});

}  // namespace

void VolumeMeter::Track(UsePtr use) {
  if (period_ <= 0s) return;
  Tracked& tracked = tracked_[use->target];
  tracked.task.Cancel();
  tracked.use = std::move(use);
  tracked.task.Spawn(MeasureForever(tracked));
}

Task<> VolumeMeter::MeasureForever(Tracked& tracked) {
  for (;;) {
    // Old figures go when no new ones come, or a full disk could hide behind a broken driver.
    tracked.usage = co_await Measure(tracked.use);
    co_await Sleep(loop_, period_ + loop_.Jitter(period_ / 10));
  }
}

Task<std::optional<VolumeUsage>> VolumeMeter::Measure(UsePtr use) {
  const DriverPtr driver = drivers_.Find(use->volume.id.driver);
  if (!driver) co_return std::nullopt;
  const Result<Capabilities> capabilities = co_await driver->AskCapabilities();
  if (!capabilities || !capabilities->contains(Capability::kMeasure)) co_return std::nullopt;
  wire::Measure request;
  request.set_volume_id(use->volume.id.handle);
  request.set_path(layout_.TargetPath(use->volume.mode, use->target));
  request.set_staging_path(StagingPathFor(use->volume, *capabilities, layout_));
  const rpc::Answer<wire::Usage> reply = co_await driver->Call(kMeasure, request);
  if (!reply || reply->figures().empty()) co_return std::nullopt;
  VolumeUsage usage{use->volume_name, use->claim_name, loop_.WallNow()};
  for (const wire::Usage::Figures& given : reply->figures()) {
    const VolumeUsage::Figures figures{std::max<int64_t>(given.total(), 0), std::max<int64_t>(given.used(), 0),
                                       std::max<int64_t>(given.available(), 0)};
    if (given.unit() == static_cast<int>(Unit::kBytes)) usage.bytes = figures;
    if (given.unit() == static_cast<int>(Unit::kInodes)) usage.inodes = figures;
  }
  co_return usage;
}

std::vector<VolumeUsage> VolumeMeter::UsageOf(const PodUid& pod) const {
  std::vector<VolumeUsage> usages;
  for (auto at = tracked_.lower_bound({pod, ""}); at != tracked_.end() && at->first.pod == pod; ++at) {
    if (const std::optional<VolumeUsage>& usage = at->second.usage) usages.push_back(*usage);
  }
  return usages;
}

void VolumeMeter::WriteMetrics(MetricsWriter& out) const {
  // Pods that share a claim share its series.
  std::map<std::pair<std::string_view, std::string_view>, const VolumeUsage*> by_claim;
  for (const auto& [target, tracked] : tracked_) {
    if (!tracked.usage || tracked.usage->claim.empty()) continue;
    const VolumeUsage*& newest = by_claim[{tracked.use->pod->ns, tracked.usage->claim}];
    if (newest == nullptr || newest->at < tracked.usage->at) newest = &*tracked.usage;
  }
  if (by_claim.empty()) return;
  for (const Series& series : kSeries) {
    out.Gauge(series.name, series.help);
    for (const auto& [claim, usage] : by_claim) {
      if (const auto& figures = usage->*series.unit)
        out.Add((*figures).*series.figure, {{"namespace", claim.first}, {"persistentvolumeclaim", claim.second}});
    }
  }
}

}  // namespace podloop::csi
