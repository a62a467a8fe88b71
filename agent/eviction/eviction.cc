#include "agent/eviction/eviction.h"

#include <fmt/core.h>

#include <algorithm>

namespace podloop {
namespace {

// Lets the kernel's figures catch up with an eviction before the next pod is chosen.
constexpr Duration kSettling = 1s;
constexpr Duration kBackOffAfterPressure = 30s;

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
    if (!evicted) co_await culprits_.KeepBaselines(readings_);
    consumers_.EndRound();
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
  const bool waited_last_round = std::exchange(waits_for_runtime_, false);
  if (breaches.empty()) co_return false;
  waits_for_runtime_ = !waited_last_round && !evictor_.PodsIn({PodStage::kObserving}).empty();
  if (waits_for_runtime_) co_return false;

  for (const Breach& breach : breaches) {
    const auto reading = std::ranges::find(readings_, breach.signal, &Reading::signal);
    if (reading == readings_.end()) continue;
    std::optional<Consumer> victim = co_await culprits_.Find(*reading);
    if (!victim) victim = co_await RankOtherPods(*reading);
    // What a culprit frees is awaited, and nobody is evicted in its place.
    if (!victim || !victims_.insert(victim->pod->uid).second) continue;
    co_await evictor_.Evict(victim->pod, std::string(breach.signal), EvictionMessage(breach, *victim),
                            GraceFor(breach, *victim->pod, settings_.max_pod_grace), kBackOffAfterPressure);
    culprits_.Forget(victim->pod->uid);
    co_return true;
  }
  co_return false;
}

Task<std::vector<Breach>> Eviction::Observe() {
  const NodeLevels levels = co_await meter_.Levels();
  consumers_.BeginRound(levels);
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

// A pod that is taking its time to stop still holds what it has, so it is ranked too: evicting it cuts its grace short.
Task<std::optional<Consumer>> Eviction::RankOtherPods(Reading reading) {
  std::vector<PodPtr> pods = evictor_.PodsIn({PodStage::kSyncing, PodStage::kStopping});
  std::erase_if(pods, [&](const PodPtr& pod) {
    return pod->IsFromManifest() || IsSparedFromEviction(*pod) || victims_.contains(pod->uid);
  });
  std::vector<Consumer> consumers = co_await consumers_.Measure(reading, std::move(pods));
  // It may have ended while it was being measured.
  std::erase_if(consumers, [&](const Consumer& consumer) {
    return !evictor_.IsIn(consumer.pod->uid, {PodStage::kSyncing, PodStage::kStopping});
  });
  RankForEviction(reading.scarce, consumers);
  co_return consumers.empty() ? std::nullopt : std::optional(consumers.front());
}

}  // namespace podloop
