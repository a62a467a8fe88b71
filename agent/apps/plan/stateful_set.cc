#include <ranges>

#include "agent/apps/plan/rollouts.h"

namespace podloop::apps {
namespace {

// A pod that has been down this long is not merely starting, and a release may be what mends it.
constexpr Duration kBrokenAfter = 10s;

bool IsInRange(const Replicas& set, const AppPod& pod) {
  return pod.serial >= set.rules().first_ordinal && pod.serial - set.rules().first_ordinal < set.wanted();
}

// Without those that are leaving.
std::map<int, AppPod*> ByOrdinal(const Replicas& set) {
  std::map<int, AppPod*> pods;
  for (AppPod* pod : set.Updated()) pods[pod->serial] = pod;
  for (AppPod* pod : set.Outdated()) pods[pod->serial] = pod;
  return pods;
}

void FillOrdinals(Replicas& set) {
  const std::map<int, AppPod*> pods = ByOrdinal(set);
  for (int i = 0; i < set.wanted(); ++i) {
    const auto pod = pods.find(set.rules().first_ordinal + i);
    if (pod == pods.end() && !set.Start(set.rules().first_ordinal + i)) set.Hold();
    if (pod != pods.end()) set.Unpark(*pod->second);
    if (set.rules().ordered && (pod == pods.end() || !set.IsAvailable(*pod->second))) return;
  }
}

// True while it does so in order, which goes before an update.
bool ScaleDown(Replicas& set) {
  AppPod* highest = nullptr;
  int ready = 0;
  for (const auto& [ordinal, pod] : ByOrdinal(set)) {
    if (IsInRange(set, *pod)) {
      if (set.IsReady(*pod)) ++ready;
    } else if (set.rules().ordered) {
      highest = pod;
    } else {
      pod->leaving = true;
    }
  }
  if (highest == nullptr || ready < set.wanted()) return false;
  highest->leaving = set.Leaving().empty();
  set.Hold();
  return true;
}

void ReplaceOrdinals(Replicas& set) {
  int64_t under_way = std::ssize(set.Leaving());
  int down = set.wanted();
  for (const auto& [ordinal, pod] : ByOrdinal(set)) {
    if (!IsInRange(set, *pod)) continue;
    if (set.IsAvailable(*pod)) --down;
    if (!set.IsAvailable(*pod) && set.IsOfThisVersion(*pod)) ++under_way;
  }
  Replicas::Pods outdated = set.Outdated();
  std::erase_if(outdated, [&](const AppPod* pod) { return !IsInRange(set, *pod); });
  // Lowest first, since in an ordered set no other could come back before it.
  for (AppPod* pod : outdated) {
    if (set.HasBeenDownFor(*pod, kBrokenAfter) && under_way++ < set.rules().max_unavailable) pod->leaving = true;
  }
  for (AppPod* pod : std::views::reverse(outdated)) {
    if (set.IsAvailable(*pod) && down++ < set.rules().max_unavailable) pod->leaving = true;
  }
}

}  // namespace

void RollStatefulSet(Replicas& set) {
  if (!set.MakeWay()) return;
  FillOrdinals(set);
  if (set.may_remove_pods() && !ScaleDown(set)) ReplaceOrdinals(set);
}

}  // namespace podloop::apps
