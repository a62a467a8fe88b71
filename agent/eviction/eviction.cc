#include "agent/eviction/eviction.h"

#include <fmt/core.h>

#include <algorithm>

namespace podloop {
namespace {

// Lets the kernel's figures catch up with an eviction before the next pod is chosen.
constexpr Duration kSettling = 1s;
constexpr Duration kBackOffAfterPressure = 30s;
// containerd measures them every 10 s.
constexpr Duration kAgeOfLayerSizes = 25s;

bool IsAboutDisk(Scarce scarce) { return scarce == Scarce::kDisk || scarce == Scarce::kInodes; }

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

Seconds GraceFor(const Breach& breach, const Pod& pod, Seconds most) {
  if (breach.hard) return kImmediateGrace;
  return std::max(kImmediateGrace, most < 0s ? pod.spec.termination_grace : std::min(most, pod.spec.termination_grace));
}

}  // namespace

Eviction::Eviction(Loop& loop, EvictionSettings settings, NodeFacts& node, Meter& meter, PodDirectory& pods,
                   Recorder& recorder, Hooks hooks)
    : loop_(loop),
      settings_(std::move(settings)),
      node_(node),
      meter_(meter),
      pods_(pods),
      recorder_(recorder),
      hooks_(std::move(hooks)) {
  if (!settings_.hard.empty() || !settings_.soft.empty()) tasks_.Spawn(WatchPressure());
  if (settings_.storage_isolation) storage_limits_.emplace(loop_, meter_, evictor_, recorder_);
}

Task<> Eviction::WatchPressure() {
  Duration pause = kSettling;
  while (true) {
    co_await Sleep(loop_, pause);
    const bool evicted = co_await RelievePressure();
    // Afterwards, since measuring a disk can take long.
    if (!evicted) co_await KeepBaselines();
    pause = evicted ? kSettling : PauseAfter(readings_);
  }
}

// Returns whether a pod was evicted.
Task<bool> Eviction::RelievePressure() {
  std::vector<Breach> breaches = co_await Observe();
  if (std::ranges::any_of(breaches, IsAboutDisk, &Breach::scarce)) {
    co_await WithTimeout(loop_, kLongestCleanup, hooks_.reclaim_disk());
    breaches = co_await Observe();
  }
  std::erase_if(victims_, [&](const PodUid& uid) {
    return !evictor_.IsIn(uid, {PodStage::kStopping, PodStage::kQueued, PodStage::kFinished});
  });
  // The pod at fault may be one that the runtime has not described yet, as just after start-up. It gets one round.
  gave_time_to_observe_ =
      !breaches.empty() && !gave_time_to_observe_ && !evictor_.PodsIn({PodStage::kObserving}).empty();
  if (gave_time_to_observe_) co_return false;

  for (const Breach& breach : breaches) {
    const auto reading = std::ranges::find(readings_, breach.signal, &Reading::signal);
    if (reading == readings_.end()) continue;
    std::optional<Consumer> victim = co_await FindManifestCulprit(*reading);
    if (!victim) victim = co_await RankOtherPods(*reading);
    // What a culprit frees is awaited, and nobody is evicted in its place.
    if (!victim || !victims_.insert(victim->pod->uid).second) continue;
    co_await evictor_.Evict(victim->pod, std::string(breach.signal), EvictionMessage(breach, *victim),
                            GraceFor(breach, *victim->pod, settings_.max_pod_grace), kBackOffAfterPressure);
    for (auto& [signal, baseline] : baselines_) baseline.Forget(victim->pod->uid);
    co_return true;
  }
  co_return false;
}

Task<std::vector<Breach>> Eviction::Observe() {
  const NodeLevels levels = co_await meter_.Levels();
  levels_ = levels;
  readings_ = ReadingsOf(levels, settings_);
  std::vector<Breach> breaches = tracker_.Observe(levels, loop_.Now());
  if (const NodePressure pressure = tracker_.Pressure(loop_.Now()); pressure != node_.pressure) {
    node_.pressure = pressure;
    hooks_.on_pressure_change();
  }
  std::set<std::string_view> signals;
  for (const Breach& breach : breaches) {
    if (!signals.insert(breach.signal).second || announced_.contains(breach.signal)) continue;
    recorder_.Send(nullptr, {Event::Kind::kWarning, "EvictionThresholdMet",
                             fmt::format("Attempting to reclaim {}: {} is {}, below {}", Name(breach.scarce),
                                         breach.signal, breach.available, breach.threshold)});
  }
  announced_ = std::move(signals);
  co_return breaches;
}

// Pods are measured only when a level has moved far, so a quiet node pays nothing for this.
Task<> Eviction::KeepBaselines() {
  const std::vector<PodPtr> pods = PodsToCompare();
  for (const Reading& reading : readings_) {
    const auto known = baselines_.find(reading.signal);
    const auto is_missing = [&](const PodPtr& pod) {
      return IsMissingFrom(known->second, pod->uid, StartOf(pod->uid), loop_.WallNow());
    };
    if (reading.Headroom() < 0) continue;
    acquittals_.erase(reading.signal);
    const bool moved =
        known == baselines_.end() || HasMovedFrom(known->second, reading) || std::ranges::any_of(pods, is_missing);
    const auto second_look = second_looks_.find(reading.signal);
    if (!moved && (second_look == second_looks_.end() || loop_.Now() < second_look->second)) continue;
    const std::vector<Consumer> consumers = co_await Measure(reading, pods);
    SetBaseline(reading, consumers);
    if (moved && !pods.empty() && IsAboutDisk(reading.scarce))
      second_looks_[reading.signal] = loop_.Now() + kAgeOfLayerSizes;
  }
}

void Eviction::SetBaseline(const Reading& reading, const std::vector<Consumer>& consumers) {
  baselines_[reading.signal] = TakeBaseline(reading, consumers, loop_.WallNow());
  second_looks_.erase(reading.signal);
  acquittals_.erase(reading.signal);
}

Task<std::optional<Consumer>> Eviction::FindManifestCulprit(Reading reading) {
  const auto known = baselines_.find(reading.signal);
  const Baseline* baseline = known != baselines_.end() ? &known->second : nullptr;
  const std::vector<PodPtr> pods = PodsToCompare();
  if (pods.empty() || !IsWorthJudging(baseline, reading)) co_return std::nullopt;
  const std::vector<Consumer> consumers = co_await Measure(reading, pods);
  if (const Consumer* culprit = FindCulprit(reading, baseline, consumers, loop_.WallNow())) {
    acquittals_.erase(reading.signal);
    // A pod that is stopped for maintenance keeps what it has written.
    const std::optional<PodView> view = pods_.Find(culprit->pod->uid);
    if (!culprit->pod->IsFromManifest() || (view && view->IsStopped())) co_return std::nullopt;
    Consumer victim = *culprit;
    if (baseline != nullptr) victim.added_on_host = AddedOnHost(victim, *baseline, loop_.WallNow());
    // That stays, so only what is written from now on can earn anyone the blame.
    if (victim.added_on_host > 0) SetBaseline(reading, consumers);
    co_return victim;
  }
  const Duration doubt = IsAboutDisk(reading.scarce) ? kAgeOfLayerSizes : 0s;
  if (loop_.Now() >= acquittals_.try_emplace(reading.signal, loop_.Now() + doubt).first->second)
    SetBaseline(reading, consumers);
  co_return std::nullopt;
}

// A pod that is taking its time to stop still holds what it has, so it is ranked too: evicting it cuts its grace short.
Task<std::optional<Consumer>> Eviction::RankOtherPods(Reading reading) {
  std::vector<PodPtr> pods = evictor_.PodsIn({PodStage::kSyncing, PodStage::kStopping});
  std::erase_if(pods, [&](const PodPtr& pod) {
    return pod->IsFromManifest() || IsSparedFromEviction(*pod) || victims_.contains(pod->uid);
  });
  std::vector<Consumer> consumers = co_await Measure(reading, std::move(pods));
  // It may have ended while it was being measured.
  std::erase_if(consumers, [&](const Consumer& consumer) {
    return !evictor_.IsIn(consumer.pod->uid, {PodStage::kSyncing, PodStage::kStopping});
  });
  RankForEviction(reading.scarce, consumers);
  co_return consumers.empty() ? std::nullopt : std::optional(consumers.front());
}

Task<std::vector<Consumer>> Eviction::Measure(Reading reading, std::vector<PodPtr> pods) {
  std::vector<Consumer> consumers;
  for (const PodPtr& pod : pods) {
    Consumer consumer{.pod = pod, .started_at = StartOf(pod->uid)};
    if (victims_.contains(pod->uid) && !evictor_.IsIn(pod->uid, {PodStage::kStopping})) {
      // Another eviction would not free what the last one has left.
      consumer.usage = 0;
    } else if (IsAboutDisk(reading.scarce)) {
      const PodDisk disk = co_await meter_.Disk(pod);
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

Task<std::optional<HostUse>> Eviction::MeasureOnHost(Reading reading, PodPtr pod) {
  // No counter says who has made a file.
  if (reading.scarce != Scarce::kDisk) co_return std::nullopt;
  if (!hooks_.measure_host_paths || !pod->IsStatic() || IsSparedFromEviction(*pod)) co_return std::nullopt;
  const std::optional<FilesystemLevel>& disk = FilesystemOf(reading, levels_);
  if (!disk) co_return std::nullopt;
  co_return co_await hooks_.measure_host_paths(pod, disk->id);
}

// A pod that has ended still has its writable layers and its logs.
std::vector<PodPtr> Eviction::PodsToCompare() const {
  std::vector<PodPtr> pods =
      evictor_.PodsIn({PodStage::kSyncing, PodStage::kStopping, PodStage::kQueued, PodStage::kFinished});
  const auto blamable = [](const PodPtr& pod) { return pod->IsFromManifest() && !IsSparedFromEviction(*pod); };
  if (std::ranges::none_of(pods, blamable)) pods.clear();
  return pods;
}

WallTime Eviction::StartOf(const PodUid& uid) const {
  const std::optional<PodView> view = pods_.Find(uid);
  return view && view->status != nullptr ? view->status->start_time : loop_.WallNow();
}

}  // namespace podloop
