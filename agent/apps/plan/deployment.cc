#include "agent/apps/plan/rollouts.h"

namespace podloop::apps {
namespace {

// Those that are not Ready go first, and of the rest the newest.
void KeepOnly(Replicas& set, const Replicas::Pods& pods, int64_t count) {
  int64_t excess = std::ssize(pods) - count;
  for (const bool ready : {false, true}) {
    for (auto pod = pods.rbegin(); pod != pods.rend() && excess > 0; ++pod) {
      if (set.IsReady(**pod) != ready) continue;
      (*pod)->leaving = true;
      --excess;
    }
  }
}

void Shed(Replicas& set) {
  KeepOnly(set, set.Updated(), set.wanted());
  const int needed = set.rules().recreate ? 0 : set.wanted() - set.rules().max_unavailable;
  const auto available = std::ranges::count_if(set.Updated(), [&](const AppPod* pod) { return set.IsAvailable(*pod); });
  // An old pod that is not Ready counts as if it were, since after a reboot it is about to be.
  KeepOnly(set, set.Outdated(), needed - available);
}

}  // namespace

void RollDeployment(Replicas& set) {
  if (set.is_all_known()) Shed(set);
  int64_t missing = set.wanted() - std::ssize(set.Updated());
  if (missing <= 0 || !set.MakeWay()) return;
  const Replicas::Pods leaving = set.Leaving();
  const int64_t outdated = std::ssize(set.Outdated());
  const auto is_other = [&](const AppPod* pod) { return !set.IsOfThisVersion(*pod); };
  if (set.rules().recreate && (outdated > 0 || std::ranges::any_of(leaving, is_other))) return set.Hold();
  // With no surge, what a leaving pod holds may be what its successor needs.
  const int64_t lingering = set.rules().max_surge == 0 ? std::ssize(leaving) : 0;
  if (lingering > 0) set.Hold();
  missing -= std::max<int64_t>(outdated + lingering - set.rules().max_surge, 0);
  for (int serial = 0; missing > 0; ++serial) {
    // A Pod has no other name to try.
    if (set.Start(serial) || set.workload().kind == WorkloadKind::kPod) --missing;
  }
}

}  // namespace podloop::apps
