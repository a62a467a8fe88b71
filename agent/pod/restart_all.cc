#include "agent/pod/restart_all.h"

#include <fmt/core.h>

#include "agent/pod/planner.h"
#include "api/restart_policy.h"

namespace podloop {
namespace {

const Instance* FindCauseToRestartAll(const PodState& state) {
  for (const Container& container : state.pod->spec.containers) {
    const Instance* exited = container.restart_rules.empty() ? nullptr : CurrentInstance(state, container);
    if (exited == nullptr || RuleFor(container, *exited) != RestartAction::kRestartAll) continue;
    // What podloop stops for reasons of its own has not failed. But if only the rule brings it back, the rest come too.
    const std::optional<StopIntent>& stop = exited->notes.stop;
    if (!stop || stop->cause == StopCause::kLiveness || stop->cause == StopCause::kStartup ||
        stop->cause == StopCause::kPostStart || !RestartsAfter(*state.pod, container, stop->cause))
      return exited;
  }
  return nullptr;
}

}  // namespace

bool NoteRestartOfAll(Transition& step) {
  PodState& state = step.state;
  const Instance* cause = FindCauseToRestartAll(state);
  if (cause == nullptr) return true;
  if (!step.IsSettled()) return false;
  step.Record(
      Event::Kind::kNormal, "RestartAllContainersStarted",
      fmt::format("Container {} exited with {}, so all containers are restarted", cause->name, cause->exit_code),
      cause->name);
  for (Instance& instance : state.seen.instances) {
    const Container* container = state.pod->FindContainer(instance.name);
    instance.notes.rerun = container != nullptr && container->role != ContainerRole::kEphemeral;
  }
  return true;
}

bool IsRestartingAll(const PodState& state) {
  return std::ranges::any_of(state.seen.instances, [](const Instance& one) { return one.notes.rerun && one.MayRun(); });
}

}  // namespace podloop
