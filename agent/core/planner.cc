#include "agent/core/planner.h"

#include <algorithm>
#include <set>

#include "api/pod_facts.h"

namespace podloop {
namespace {

constexpr Duration kBackoffReset = 10min;

class Planner {
 public:
  explicit Planner(const PlanFacts& facts) : facts_(facts), spec_(facts.pod.spec), sandbox_(UsableSandbox()) {}

  Plan Run() && {
    if (IsOver()) return {.finish = true};
    StopStrays();
    if (sandbox_ == nullptr) {
      const auto& known = facts_.observed.sandboxes;
      plan_.new_sandbox =
          std::max(known.empty() ? 0 : known.front().attempt + 1, facts_.memory.replace_sandboxes_below);
    } else if (Initialise()) {
      KeepAll(ContainerRole::kRegular);
    }
    if (sandbox_ != nullptr) KeepAll(ContainerRole::kEphemeral);
    return std::move(plan_);
  }

 private:
  const ObservedSandbox* UsableSandbox() const {
    if (facts_.observed.sandboxes.empty()) return nullptr;
    const ObservedSandbox& newest = facts_.observed.sandboxes.front();
    const bool usable = newest.ready && newest.attempt >= facts_.memory.replace_sandboxes_below &&
                        newest.id != facts_.memory.condemned_sandbox && newest.host_network == spec_.host_network &&
                        (newest.host_network || !newest.ips.empty());
    return usable ? &newest : nullptr;
  }

  const Instance* Newest(const Container& container) const { return facts_.observed.Newest(container.name); }
  bool IsHere(const Instance* instance) const {
    return instance != nullptr && sandbox_ != nullptr && instance->sandbox == sandbox_->id;
  }
  InstanceHealth HealthOf(const Instance& instance) const {
    const auto found = facts_.health.find(instance.id);
    return found != facts_.health.end() ? found->second : InstanceHealth{.startup = Health::kUnknown};
  }

  // It has exited, and its policy lets it rest.
  bool IsDone(const Container& container) const {
    const Instance* instance = Newest(container);
    if (instance == nullptr || instance->state != InstanceState::kExited) return false;
    if (container.role == ContainerRole::kEphemeral) return true;
    if (container.role == ContainerRole::kSidecar || facts_.memory.IsSuperseded(*instance)) return false;
    if (spec_.restart_policy == RestartPolicy::kNever) return true;
    if (container.role == ContainerRole::kInit) return instance->Succeeded();
    return spec_.restart_policy == RestartPolicy::kOnFailure && instance->exit_code == 0;
  }

  bool IsOver() const {
    bool app_done = true;
    for (const Container& container : spec_.containers) {
      if (container.role == ContainerRole::kRegular) app_done &= IsDone(container);
      if (container.role == ContainerRole::kInit && IsDone(container) && !Newest(container)->Succeeded()) return true;
    }
    // A new sandbox would run the init containers, and whatever was cut short, a second time.
    const auto has_run = [&](const Instance& instance) {
      return instance.state != InstanceState::kCreated && !facts_.memory.IsSuperseded(instance);
    };
    return app_done || (spec_.restart_policy == RestartPolicy::kNever && sandbox_ == nullptr &&
                        std::ranges::any_of(facts_.observed.instances, has_run));
  }

  // Whatever runs outside the one sandbox, or is not its container's newest instance.
  void StopStrays() {
    for (const Instance& instance : facts_.observed.instances) {
      const bool newest = facts_.observed.Newest(instance.name) == &instance;
      if (!instance.MayRun() || (newest && IsHere(&instance))) continue;
      const bool asked = !newest || facts_.memory.IsSuperseded(instance);
      plan_.stops.push_back({instance.id, asked ? StopAction::Cause::kSuperseded : StopAction::Cause::kSandboxChanged,
                             newest && spec_.restart_policy != RestartPolicy::kNever});
    }
    for (const ObservedSandbox& sandbox : facts_.observed.sandboxes) {
      if (sandbox_ != nullptr && sandbox.ready && &sandbox != sandbox_) plan_.stray_sandboxes.push_back(sandbox.id);
    }
  }

  // True once every init container has done its part in this sandbox.
  bool Initialise() {
    // What a later container's presence shows to be past is not done again, even if its own instance is gone.
    const Container* reached = spec_.containers.data();
    for (const Container& container : spec_.containers) {
      if (container.role != ContainerRole::kEphemeral && IsHere(Newest(container))) reached = &container;
    }
    for (const Container& container : spec_.containers) {
      const bool sidecar = container.role == ContainerRole::kSidecar;
      if (!sidecar && container.role != ContainerRole::kInit) break;
      const bool past = &container < reached;
      if (past && !sidecar) continue;
      const Instance* instance = Newest(container);
      const bool passed = IsHere(instance) && (sidecar ? HasStarted(*instance) : IsDone(container));
      if (sidecar || !passed) Keep(container);
      if (!past && !passed) return false;
    }
    return true;
  }

  bool HasStarted(const Instance& instance) const {
    return instance.state == InstanceState::kRunning && HealthOf(instance).startup == Health::kPassing;
  }

  void KeepAll(ContainerRole role) {
    for (const Container& container : spec_.containers) {
      if (container.role == role && !IsDone(container)) Keep(container);
    }
  }

  // Sees that the container has a sound, running instance.
  void Keep(const Container& container) {
    const Instance* instance = Newest(container);
    if (instance == nullptr) {
      plan_.starts.push_back({container.name, facts_.memory.Of(container.name).replace_below});
    } else if (instance->state == InstanceState::kExited) {
      Restart(container, *instance);
    } else if (instance->state == InstanceState::kCreated) {
      const bool superseded = facts_.memory.IsSuperseded(*instance);
      const bool reuse = !instance->remembered && !superseded && IsHere(instance) &&
                         instance->hash == ContainerHash(container) &&
                         instance->id != facts_.memory.Of(container.name).condemned;
      plan_.starts.push_back({container.name, instance->attempt + (superseded ? 1 : 0),
                              instance->remembered ? ContainerId() : instance->id, reuse});
    } else if (IsHere(instance) && !instance->process_gone) {
      if (const auto stop = ReasonToStop(container, *instance)) plan_.stops.push_back(*stop);
    }
  }

  std::optional<StopAction> ReasonToStop(const Container& container, const Instance& instance) const {
    using enum StopAction::Cause;
    const bool restart = container.role == ContainerRole::kSidecar || spec_.restart_policy != RestartPolicy::kNever;
    const bool lasting = container.role == ContainerRole::kSidecar || container.role == ContainerRole::kRegular;
    if (instance.state == InstanceState::kUnknown) return StopAction{instance.id, kUnknownState, false};
    if (facts_.memory.IsSuperseded(instance)) return StopAction{instance.id, kSuperseded, true};
    if (lasting && instance.hash != ContainerHash(container)) return StopAction{instance.id, kImageChanged, true};
    if (instance.id == facts_.failed_post_start) return StopAction{instance.id, kPostStart, restart};
    if (HealthOf(instance).liveness == Health::kFailing) return StopAction{instance.id, kLiveness, restart};
    if (HealthOf(instance).startup == Health::kFailing) return StopAction{instance.id, kStartup, restart};
    return std::nullopt;
  }

  void Restart(const Container& container, const Instance& exited) {
    const ContainerMemory& memory = facts_.memory.Of(container.name);
    const Duration cap = facts_.pod.options.max_restart_backoff.value_or(facts_.settings.max_restart_backoff);
    const bool forgiven = memory.backoff == 0s || memory.since - memory.restarted_at > kBackoffReset ||
                          (container.role == ContainerRole::kInit && exited.Succeeded()) ||
                          (!exited.remembered && exited.hash != ContainerHash(container));
    const Duration delay = std::min(memory.backoff, cap);
    // As with the kubelet, the time that an instance ran before podloop stopped it counts towards the wait.
    const TimePoint until = (facts_.memory.IsSuperseded(exited) ? memory.restarted_at : memory.since) + delay;
    if (!forgiven && facts_.now < until) {
      plan_.backoffs.push_back({container.name, delay, until});
      return;
    }
    plan_.starts.push_back(
        {.container = container.name,
         .attempt = std::max(exited.attempt + 1, memory.replace_below),
         .next_backoff = std::min(forgiven ? facts_.settings.first_restart_backoff : 2 * delay, cap)});
  }

  const PlanFacts& facts_;
  const PodSpec& spec_;
  const ObservedSandbox* sandbox_;
  Plan plan_;
};

}  // namespace

Plan PlanPod(const PlanFacts& facts) { return Planner(facts).Run(); }

Garbage FindGarbage(const ObservedPod& observed) {
  Garbage garbage;
  std::set<std::string_view> has_last_exit;
  std::set<SandboxId> occupied;
  for (const Instance& instance : observed.instances) {
    const bool last_exit = instance.state == InstanceState::kExited && has_last_exit.insert(instance.name).second;
    if (instance.remembered) continue;
    if (last_exit || instance.MayRun() || observed.Newest(instance.name) == &instance) {
      occupied.insert(instance.sandbox);
    } else {
      garbage.instances.push_back(instance);
    }
  }
  // The newest stays even when empty: the next attempt is counted from it.
  for (const ObservedSandbox& sandbox : observed.sandboxes) {
    if (&sandbox != &observed.sandboxes.front() && !sandbox.ready && !occupied.contains(sandbox.id)) {
      garbage.sandboxes.push_back(sandbox.id);
    }
  }
  return garbage;
}

Garbage Everything(const ObservedPod& observed) {
  Garbage garbage;
  for (const Instance& instance : observed.instances) {
    if (!instance.remembered) garbage.instances.push_back(instance);
  }
  for (const ObservedSandbox& sandbox : observed.sandboxes) garbage.sandboxes.push_back(sandbox.id);
  return garbage;
}

}  // namespace podloop
