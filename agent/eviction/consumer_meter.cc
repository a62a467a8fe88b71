#include "agent/eviction/consumer_meter.h"

namespace podloop {
namespace {

const std::optional<FilesystemLevel>& FilesystemOf(const Reading& reading, const NodeLevels& disks) {
  if (reading.signal.starts_with("nodefs")) return disks.nodefs;
  return reading.signal.starts_with("imagefs") ? disks.imagefs : disks.containerfs;
}

// Only what a pod has on the disk that is short counts.
int64_t DiskUsageFor(const Reading& reading, const PodDisk& disk, const NodeLevels& disks) {
  const auto amount = [&](const TreeUsage& usage) {
    return reading.scarce == Scarce::kDisk ? usage.bytes : usage.inodes;
  };
  const auto is_short = [&short_one = FilesystemOf(reading, disks)](const std::optional<FilesystemLevel>& other) {
    return !short_one || !other || IsSameFilesystem(*short_one, *other);
  };
  int64_t layers = 0;
  for (const auto& [name, layer] : disk.layers) layers += amount(layer);
  return (is_short(disks.OfLayers()) ? layers : 0) + (is_short(disks.nodefs) ? amount(disk.total) - layers : 0);
}

}  // namespace

Task<std::vector<Consumer>> ConsumerMeter::Measure(Reading reading, std::vector<PodPtr> pods) {
  if (IsAboutDisk(reading.scarce)) co_await WalkDisks(pods);
  std::vector<Consumer> consumers;
  for (const PodPtr& pod : pods) {
    Consumer consumer{.pod = pod, .started_at = StartOf(pod->uid)};
    if (HasGivenUpAll(pod->uid)) {
      consumer.usage = 0;
    } else if (IsAboutDisk(reading.scarce)) {
      const PodDisk& disk = disks_.at(pod->uid);
      consumer.usage = DiskUsageFor(reading, disk, levels_);
      consumer.partial = disk.lacks_layers;
      consumer.on_host = co_await MeasureOnHost(reading, pod);
    } else if (const auto usage = co_await meter_.PodUsage(pod)) {
      const bool memory = reading.scarce == Scarce::kMemory;
      consumer.usage = memory ? usage->working_set_bytes : usage->processes;
      consumer.cache = memory ? static_cast<int64_t>(usage->active_file_bytes) : 0;
    }
    consumers.push_back(std::move(consumer));
  }
  co_return consumers;
}

// Another eviction would not free what the last one has left.
bool ConsumerMeter::HasGivenUpAll(const PodUid& uid) const {
  if (!victims_.contains(uid)) return false;
  const std::optional<PodView> view = pods_.Find(uid);
  return !view || view->stage != PodStage::kStopping;
}

Task<> ConsumerMeter::WalkDisks(std::vector<PodPtr> pods) {
  std::erase_if(pods, [&](const PodPtr& pod) { return disks_.contains(pod->uid); });
  PodDisks walked = co_await meter_.Disks(std::move(pods));
  disks_.merge(walked);
}

Task<std::optional<HostUse>> ConsumerMeter::MeasureOnHost(Reading reading, PodPtr pod) {
  // No counter says who has made a file.
  if (reading.scarce != Scarce::kDisk) co_return std::nullopt;
  if (!host_paths_ || !pod->IsStatic() || IsSparedFromEviction(*pod)) co_return std::nullopt;
  const std::optional<FilesystemLevel>& disk = FilesystemOf(reading, levels_);
  if (!disk) co_return std::nullopt;
  co_return co_await host_paths_(pod, disk->id);
}

WallTime ConsumerMeter::StartOf(const PodUid& uid) const {
  const std::optional<PodView> view = pods_.Find(uid);
  return view && view->status != nullptr ? view->status->start_time : loop_.WallNow();
}

}  // namespace podloop
