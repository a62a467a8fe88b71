#include "api/restart_policy.h"

#include <algorithm>

namespace podloop {

RestartPolicy PolicyOf(const PodSpec& spec, const Container& container) {
  return container.restart_policy.value_or(spec.restart_policy);
}

std::optional<RestartAction> RuleFor(const Container& container, const Instance& exited) {
  // A lost code is no code: the work may have been done.
  if (exited.state != InstanceState::kExited || exited.exit_kind == ExitKind::kCodeLost) return std::nullopt;
  if (exited.notes.stop && exited.notes.stop->cause == StopCause::kPodEnds) return std::nullopt;
  for (const RestartRule& rule : container.restart_rules) {
    if ((std::ranges::count(rule.exit_codes, exited.exit_code) > 0) != rule.negated) return rule.action;
  }
  return std::nullopt;
}

bool MayRestart(const PodSpec& spec, const Container& container) {
  return PolicyOf(spec, container) != RestartPolicy::kNever || !container.restart_rules.empty();
}

bool NeverFinishes(const PodSpec& spec) {
  return std::ranges::any_of(spec.containers, [&](const Container& container) {
    return container.role == ContainerRole::kRegular && PolicyOf(spec, container) == RestartPolicy::kAlways;
  });
}

bool RunsOnlyServers(const PodSpec& spec) {
  return spec.restart_policy == RestartPolicy::kAlways &&
         std::ranges::all_of(spec.containers, [&](const Container& container) {
           return container.role != ContainerRole::kRegular || PolicyOf(spec, container) == RestartPolicy::kAlways;
         });
}

}  // namespace podloop
