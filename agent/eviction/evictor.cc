#include "agent/eviction/evictor.h"

#include <algorithm>

namespace podloop {

bool Evictor::IsIn(const PodUid& uid, std::initializer_list<PodStage> stages) const {
  const std::optional<PodView> view = pods_.Find(uid);
  return view && std::ranges::count(stages, view->stage) != 0;
}

std::vector<PodPtr> Evictor::PodsIn(std::initializer_list<PodStage> stages) const {
  std::vector<PodPtr> found;
  for (const PodUid& uid : pods_.Uids()) {
    const std::optional<PodView> view = pods_.Find(uid);
    if (view && std::ranges::count(stages, view->stage) != 0) found.push_back(view->pod);
  }
  return found;
}

Task<> Evictor::Evict(PodPtr pod, std::string signal, std::string message, Seconds grace, Duration least_back_off) {
  ++evictions_[signal];
  recorder_.Send(pod.get(), {Event::Kind::kWarning, "Evicted", message});
  const Cause cause{Reason::kEvicted, std::move(message)};
  co_await WithTimeout(loop_, grace + kLongestCleanup, pods_.Evict(pod->uid, cause, grace, least_back_off));
}

void Evictor::WriteMetrics(MetricsWriter& metrics) const {
  // A counter in the kubelet, but promtool accepts a counter only if its name ends in _total.
  metrics.Gauge("kubelet_evictions", "Pods evicted, by the signal that caused it.");
  for (const auto& [signal, count] : evictions_) metrics.Add(count, {{"eviction_signal", signal}});
}

}  // namespace podloop
