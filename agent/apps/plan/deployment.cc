#include <ranges>

#include "agent/apps/plan/rollouts.h"

namespace podloop::apps {
namespace {

// The least sure to serve go first, and among equals the newest. A pod that crashes is Ready now and then.
void KeepOnly(Replicas& set, Replicas::Pods pods, int64_t count) {
  std::ranges::sort(pods, {}, [&](const AppPod* pod) {
    return std::tuple(!set.IsAvailable(*pod), !set.IsReady(*pod), set.IsUnproven(*pod), pod->serial, pod->version);
  });
  for (AppPod* pod : pods | std::views::drop(std::max<int64_t>(count, 0))) pod->leaving = true;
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
  if (set.may_remove_pods()) Shed(set);
  const Replicas::Pods updated = set.Updated();
  int64_t missing = set.wanted() - std::ssize(updated);
  // Of a surplus that cannot be shed yet, it is not known which pods stay.
  if (missing >= 0) {
    for (const AppPod* pod : updated) set.Unpark(*pod);
  }
  if (set.wanted() == 0 || !set.MakeWay() || missing <= 0) return;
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
