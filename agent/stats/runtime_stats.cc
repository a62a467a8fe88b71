#include "agent/stats/runtime_stats.h"

#include "base/loop/async.h"

namespace podloop {
namespace {

constexpr Duration kLongestStatsCall = 2s;
// On a busy machine the call for all pods is slow, and to give it up for one call a pod would add to the load.
constexpr Duration kMoreTimeForEachPod = 30ms;
constexpr size_t kStatsCallsAtOnce = 8;

StatsByPod GroupByPod(std::vector<cri::ContainerStats> all, const std::vector<PodUid>& pods) {
  StatsByPod grouped;
  for (const PodUid& pod : pods) grouped.try_emplace(pod);
  for (cri::ContainerStats& stats : all) {
    if (const auto pod = grouped.find(stats.pod); pod != grouped.end()) pod->second.push_back(std::move(stats));
  }
  return grouped;
}

Task<> AddStatsOf(Loop& loop, Runtime& runtime, PodUid pod, Semaphore& calls, StatsByPod& found) {
  const Semaphore::Permit turn = co_await calls.Acquire();
  auto listed = co_await WithTimeout(loop, kLongestStatsCall, runtime.ListStats(pod));
  if (listed && *listed) found[pod] = std::move(**listed);
}

}  // namespace

Task<StatsByPod> ListStatsOf(Loop& loop, Runtime& runtime, std::vector<PodUid> pods) {
  StatsByPod found;
  if (pods.empty()) co_return found;
  // One call for all is cheaper, but containerd asks the shims in turn and waits for each.
  if (pods.size() > kStatsCallsAtOnce) {
    const Duration limit = kLongestStatsCall + kMoreTimeForEachPod * static_cast<int64_t>(pods.size());
    auto all = co_await WithTimeout(loop, limit, runtime.ListStats({}));
    if (all && *all) co_return GroupByPod(std::move(**all), pods);
    // If it cannot even say what it is, each pod's call would only wait in vain.
    const auto version = co_await WithTimeout(loop, kLongestStatsCall, runtime.Version());
    if (!version || !*version) co_return found;
  }
  Semaphore calls(loop, kStatsCallsAtOnce);
  std::vector<Task<>> asked;
  asked.reserve(pods.size());
  for (const PodUid& pod : pods) asked.push_back(AddStatsOf(loop, runtime, pod, calls, found));
  co_await WhenAll(loop, std::move(asked));
  co_return found;
}

}  // namespace podloop
