#include "agent/eviction/culprit_finder.h"

#include <algorithm>

namespace podloop {
namespace {

// containerd measures them every 10 s.
constexpr Duration kAgeOfLayerSizes = 25s;
// A shim may stay stuck for days, and each try measures every pod.
constexpr Duration kPauseAfterNoAnswer = 2min;

}  // namespace

Task<> CulpritFinder::KeepBaselines(std::vector<Reading> readings) {
  const std::vector<PodPtr> pods = PodsToCompare();
  for (const Reading& reading : readings) {
    if (reading.Headroom() < 0) continue;
    blameless_at_.erase(reading.signal);
    const bool out_of_date = IsOutOfDate(reading, pods);
    const auto retake = retake_at_.find(reading.signal);
    const bool retake_is_due = retake != retake_at_.end() && loop_.Now() >= retake->second;
    if (!out_of_date && !retake_is_due) continue;
    const std::vector<Consumer> consumers = co_await consumers_.Measure(reading, pods);
    SetBaseline(reading, consumers);
    if (out_of_date && !pods.empty() && IsAboutDisk(reading.scarce))
      retake_at_[reading.signal] = loop_.Now() + kAgeOfLayerSizes;
  }
}

bool CulpritFinder::IsOutOfDate(const Reading& reading, const std::vector<PodPtr>& pods) const {
  const auto known = baselines_.find(reading.signal);
  if (known == baselines_.end() || HasMovedFrom(known->second, reading)) return true;
  const Baseline& baseline = known->second;
  return std::ranges::any_of(pods, [&](const PodPtr& pod) {
    if (baseline.usage.contains(pod->uid) || baseline.unanswered.contains(pod->uid)) return false;
    return IsMissingFrom(baseline, pod->uid, consumers_.StartOf(pod->uid), loop_.WallNow());
  });
}

void CulpritFinder::Forget(const PodUid& uid) {
  for (auto& [signal, baseline] : baselines_) baseline.Forget(uid);
}

void CulpritFinder::SetBaseline(const Reading& reading, const std::vector<Consumer>& consumers) {
  const Baseline& baseline = baselines_[reading.signal] = TakeBaseline(reading, consumers, loop_.WallNow());
  retake_at_.erase(reading.signal);
  if (!baseline.unanswered.empty()) retake_at_[reading.signal] = loop_.Now() + kPauseAfterNoAnswer;
  blameless_at_.erase(reading.signal);
}

Task<std::optional<Consumer>> CulpritFinder::Find(Reading reading) {
  const auto known = baselines_.find(reading.signal);
  const Baseline* baseline = known != baselines_.end() ? &known->second : nullptr;
  const std::vector<PodPtr> pods = PodsToCompare();
  if (pods.empty() || !IsWorthJudging(baseline, reading)) co_return std::nullopt;
  const std::vector<Consumer> consumers = co_await consumers_.Measure(reading, pods);
  if (const Consumer* culprit = FindCulprit(reading, baseline, consumers, loop_.WallNow())) {
    blameless_at_.erase(reading.signal);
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
  if (loop_.Now() >= blameless_at_.try_emplace(reading.signal, loop_.Now() + doubt).first->second)
    SetBaseline(reading, consumers);
  co_return std::nullopt;
}

// A pod that has ended still has its writable layers and its logs.
std::vector<PodPtr> CulpritFinder::PodsToCompare() const {
  std::vector<PodPtr> pods =
      evictor_.PodsIn({PodStage::kSyncing, PodStage::kStopping, PodStage::kQueued, PodStage::kFinished});
  const auto blamable = [](const PodPtr& pod) { return pod->IsFromManifest() && !IsSparedFromEviction(*pod); };
  if (std::ranges::none_of(pods, blamable)) pods.clear();
  return pods;
}

}  // namespace podloop
