#include "agent/eviction/eviction.h"

#include <fmt/core.h>

#include <algorithm>

#include "api/pod_facts.h"
#include "base/loop/async.h"

namespace podloop {
namespace {

constexpr Duration kEvictionInterval = 10s;
// Lets the kernel's figures catch up with an eviction before the next pod is chosen.
constexpr Duration kSettling = 1s;
constexpr Duration kLongestCleanup = 30s;
constexpr Seconds kImmediateGrace = 1s;
// Measuring volumes takes at most about one part in this many of the time.
constexpr int kMeasuringShare = 50;
constexpr Duration kLongestMeasuringPause = 1min;

bool IsAboutDisk(const Breach& breach) { return breach.scarce == Scarce::kDisk || breach.scarce == Scarce::kInodes; }

// Some filesystems have no id.
bool IsSameFilesystem(const FilesystemLevel& a, const FilesystemLevel& b) {
  return a.id == b.id && a.bytes.capacity == b.bytes.capacity;
}

// With images on a disk of their own, only what a pod has on the disk that is short counts.
int64_t DiskUsageFor(const Breach& breach, const PodDisk& disk, bool separate_imagefs) {
  const auto amount = [&](const TreeUsage& usage) {
    return breach.scarce == Scarce::kDisk ? usage.bytes : usage.inodes;
  };
  if (!separate_imagefs) return amount(disk.total);
  int64_t layers = 0;
  for (const auto& [name, layer] : disk.layers) layers += amount(layer);
  return breach.signal.starts_with("imagefs") ? layers : amount(disk.total) - layers;
}

bool MayStillRun(const std::optional<PodView>& view) {
  return view && (view->stage == PodStage::kSyncing || view->stage == PodStage::kStopping);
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
  if (settings_.storage_isolation) tasks_.Spawn(WatchLimits());
}

void Eviction::WriteMetrics(MetricsWriter& metrics) const {
  // A counter in the kubelet, but promtool accepts a counter only if its name ends in _total.
  metrics.Gauge("kubelet_evictions", "Pods evicted, by the signal that caused it.");
  for (const auto& [signal, count] : evictions_) metrics.Add(count, {{"eviction_signal", signal}});
}

Task<> Eviction::WatchPressure() {
  Duration pause = kSettling;
  while (true) {
    co_await Sleep(loop_, pause);
    const bool evicted = co_await RelievePressure();
    pause = evicted ? kSettling : kEvictionInterval;
  }
}

// Returns whether a pod was evicted.
Task<bool> Eviction::RelievePressure() {
  std::vector<Breach> breaches = co_await Observe();
  if (!breaches.empty() && IsAboutDisk(breaches.front())) {
    co_await WithTimeout(loop_, kLongestCleanup, hooks_.reclaim_disk());
    breaches = co_await Observe();
  }
  // The pod at fault may be one that the runtime has not described yet, as just after start-up. It gets one round.
  gave_time_to_observe_ = !breaches.empty() && !gave_time_to_observe_ && !PodsIn({PodStage::kObserving}).empty();
  if (breaches.empty() || gave_time_to_observe_) co_return false;
  const Breach breach = breaches.front();
  std::vector<Consumer> consumers = co_await MeasureConsumers(breach);
  if (consumers.empty()) co_return false;
  RankForEviction(breach.scarce, consumers);
  const Consumer& victim = consumers.front();
  victims_.insert(victim.pod->uid);
  co_await Evict(victim.pod, std::string(breach.signal), EvictionMessage(breach, victim),
                 GraceFor(breach, *victim.pod, settings_.max_pod_grace));
  co_return true;
}

Task<std::vector<Breach>> Eviction::Observe() {
  const NodeLevels levels = co_await meter_.Levels();
  separate_imagefs_ = levels.nodefs && levels.imagefs && !IsSameFilesystem(*levels.nodefs, *levels.imagefs);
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

// A pod that is taking its time to stop still holds what it has, so it is ranked too: evicting it cuts its grace short.
Task<std::vector<Consumer>> Eviction::MeasureConsumers(Breach breach) {
  std::erase_if(victims_, [&](const PodUid& uid) { return !MayStillRun(pods_.Find(uid)); });
  std::vector<Consumer> consumers;
  for (const PodPtr& pod : PodsIn({PodStage::kSyncing, PodStage::kStopping})) {
    if (IsCritical(*pod) || victims_.contains(pod->uid)) continue;
    Consumer consumer{pod};
    if (IsAboutDisk(breach)) {
      const PodDisk disk = co_await meter_.Disk(pod);
      consumer.usage = DiskUsageFor(breach, disk, separate_imagefs_);
    } else if (const auto usage = co_await meter_.PodUsage(pod)) {
      consumer.usage = breach.scarce == Scarce::kMemory ? usage->working_set_bytes : usage->processes;
    }
    consumers.push_back(std::move(consumer));
  }
  co_return consumers;
}

Task<> Eviction::WatchLimits() {
  Duration pause = kEvictionInterval;
  while (true) {
    co_await Sleep(loop_, pause);
    const TimePoint began = loop_.Now();
    std::set<PodUid> overrunning;
    for (const PodPtr& pod : PodsIn({PodStage::kSyncing})) {
      if (!HasStorageLimit(pod->spec)) continue;
      const bool over = co_await EnforceLimits(pod);
      if (over) overrunning.insert(pod->uid);
    }
    overrunning_ = std::move(overrunning);
    pause = std::clamp((loop_.Now() - began) * kMeasuringShare, kEvictionInterval, kLongestMeasuringPause);
  }
}

// Returns whether the pod is over a limit.
Task<bool> Eviction::EnforceLimits(PodPtr pod) {
  const PodDisk disk = co_await meter_.Disk(pod);
  const auto overrun = FindOverrun(pod->spec, disk);
  if (!overrun) co_return false;
  if (!IsCritical(*pod)) {
    tasks_.Spawn(Evict(pod, overrun->signal, overrun->message, kImmediateGrace));
  } else if (!overrunning_.contains(pod->uid)) {
    recorder_.Send(pod.get(), {Event::Kind::kWarning, "StorageLimitExceeded",
                               overrun->message + "Static and critical pods are not evicted."});
  }
  co_return true;
}

Task<> Eviction::Evict(PodPtr pod, std::string signal, std::string message, Seconds grace) {
  // It may have ended while it was being measured.
  if (!MayStillRun(pods_.Find(pod->uid))) co_return;
  ++evictions_[signal];
  recorder_.Send(pod.get(), {Event::Kind::kWarning, "Evicted", message});
  const Cause cause{Reason::kEvicted, std::move(message)};
  co_await WithTimeout(loop_, grace + kLongestCleanup, pods_.Evict(pod->uid, cause, grace));
}

std::vector<PodPtr> Eviction::PodsIn(std::initializer_list<PodStage> stages) const {
  std::vector<PodPtr> found;
  for (const PodUid& uid : pods_.Uids()) {
    const std::optional<PodView> view = pods_.Find(uid);
    if (view && std::ranges::count(stages, view->stage) != 0) found.push_back(view->pod);
  }
  return found;
}

}  // namespace podloop
