#include "agent/pod/garbage.h"

#include <ranges>

namespace podloop {
namespace {

bool IsFiled(const PodState& state, const Instance& instance) {
  const auto filed = state.filed.find(instance.id);
  return instance.remembered || (filed != state.filed.end() && filed->second == instance.state);
}

void KeepFiles(Transition& step) {
  if (step.state.FindJob<job::KeepFiles>() != nullptr) return;
  job::KeepFiles keep;
  // Oldest first, since evidence is ordered as it is kept.
  for (const Instance& instance : std::views::reverse(step.state.seen.instances)) {
    if (!IsFiled(step.state, instance)) keep.instances.push_back(instance);
  }
  if (!keep.instances.empty()) step.Begin(std::move(keep));
}

}  // namespace

Sweep SweepAfterEnd(const PodState& state) {
  const std::optional<Cause>& cause = EndOf(state.stage)->cause;
  return state.evicted_after_end || (cause && cause->reason == Reason::kEvicted) ? Sweep::kEverything : Sweep::kOld;
}

job::RemoveGarbage FindGarbage(const PodState& state, Sweep sweep) {
  job::RemoveGarbage garbage;
  std::set<std::string_view> has_last_exit;
  std::set<SandboxId> kept;
  for (const Instance& instance : state.unstarted) kept.insert(instance.sandbox);
  for (const Instance& instance : state.seen.instances) {
    const bool last_exit = instance.state == InstanceState::kExited && has_last_exit.insert(instance.name).second;
    if (instance.remembered) continue;
    if (instance.MayRun() || (last_exit && sweep == Sweep::kOld)) {
      kept.insert(instance.sandbox);
    } else {
      // Oldest first: a removal that is cut short must not leave an earlier attempt to pass for the last.
      garbage.instances.insert(garbage.instances.begin(), instance);
    }
  }
  const auto& sandboxes = state.seen.sandboxes;
  // The newest stays even when empty: the next attempt is counted from it.
  if (sweep == Sweep::kOld && !sandboxes.empty())
    kept.insert(std::ranges::max(sandboxes, {}, &ObservedSandbox::attempt).id);
  for (const ObservedSandbox& sandbox : sandboxes) {
    if (sandbox.ready || kept.contains(sandbox.id)) continue;
    garbage.sandboxes.push_back(sandbox.id);
    if (!state.stopped_sandboxes.contains(sandbox.id)) garbage.unstopped.push_back(sandbox.id);
  }
  return garbage;
}

bool CollectGarbage(Transition& step, Sweep sweep) {
  PodState& state = step.state;
  KeepFiles(step);
  job::RemoveGarbage garbage = FindGarbage(state, sweep);
  if (garbage.instances.empty() && garbage.sandboxes.empty()) {
    if (state.unstarted.empty()) state.obstacles.Clear(Concern::kGarbage);
    return true;
  }
  const bool filed = std::ranges::all_of(garbage.instances, [&](const Instance& each) { return IsFiled(state, each); });
  if (filed && !step.IsBlocked({Concern::kGarbage}) && step.IsCurrent() && step.MayChange())
    step.Begin(std::move(garbage));
  return false;
}

}  // namespace podloop
