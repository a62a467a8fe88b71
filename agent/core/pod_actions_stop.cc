#include <algorithm>
#include <ranges>

#include "agent/core/pod_actions.h"

namespace podloop {
namespace {

constexpr Seconds kLeastGrace{2};

bool IsGone(const Status& status) { return status || status.Is(Code::kNotFound); }

// Instances stop in order of rank: all else first, then the sidecars from last to first.
size_t StopRank(const Pod& pod, const Instance& instance) {
  const Container* container = pod.FindContainer(instance.name);
  if (container == nullptr || container->role != ContainerRole::kSidecar) return 0;
  return std::to_address(pod.spec.containers.end()) - container;
}

}  // namespace

struct PodActions::StopRound {
  std::multiset<size_t> running;  // Ranks.
  Condition progress;
  Status outcome{};
};

Task<Status> PodActions::Stop(std::vector<StopRequest> requests) {
  activity_ = requests.size() == 1 ? "stopping container " + requests.front().instance.name : "stopping its containers";
  StopRound round{{}, Condition(context_.loop)};
  std::vector<Task<>> stops;
  for (StopRequest& request : requests) {
    round.running.insert(StopRank(*pod_, request.instance));
    stops.push_back(StopInTurn(std::move(request), round));
  }
  co_await WhenAll(context_.loop, std::move(stops));
  co_return round.outcome;
}

Task<> PodActions::StopInTurn(StopRequest request, StopRound& round) {
  const Instance& instance = request.instance;
  const size_t rank = StopRank(*pod_, instance);
  const TimePoint deadline = context_.loop.Now() + request.grace;
  if (told_to_stop_.insert(instance.id).second) {
    context_.Record(*pod_, Event::Kind::kNormal, "Killing", request.why, instance.name);
    if (request.grace > 0s && instance.state == InstanceState::kRunning && !instance.process_gone) {
      const auto ran =
          co_await WithTimeout(context_.loop, request.grace, RunHook(instance.name, &Container::pre_stop, instance.id));
      if (ran && !*ran)
        context_.Record(*pod_, Event::Kind::kWarning, "FailedPreStopHook", "PreStopHook failed", instance.name);
    }
  }
  while (*round.running.begin() < rank && round.outcome) {
    if (!co_await round.progress.WaitUntil(deadline)) break;
  }
  // What the sidecar serves could not be stopped, so it stays for the next try.
  if (rank > 0 && !round.outcome) co_return;

  const Seconds left = std::max(kLeastGrace, std::chrono::ceil<Seconds>(deadline - context_.loop.Now()));
  Status stopped = co_await runtime().StopContainer(instance.id, left);
  // The runtime may never again know the state of this one, and no other can start beside it.
  if (stopped && instance.state == InstanceState::kUnknown) stopped = co_await runtime().RemoveContainer(instance.id);
  if (IsGone(stopped)) {
    round.running.erase(round.running.find(rank));
  } else {
    round.outcome = Because("FailedKillPod", stopped.error());
  }
  round.progress.Notify();
}

std::vector<SandboxId> PodActions::UnstoppedSandboxes() const {
  std::vector<SandboxId> ids;
  for (const ObservedSandbox& sandbox : observed_.sandboxes) {
    if (sandbox.ready || !stopped_sandboxes_.contains(sandbox.id)) ids.push_back(sandbox.id);
  }
  return ids;
}

Task<Status> PodActions::StopSandboxes(std::vector<SandboxId> ids) {
  activity_ = "stopping its sandbox";
  for (const SandboxId& id : ids) {
    const Status stopped = co_await runtime().StopSandbox(id);
    if (!IsGone(stopped)) co_return Because("FailedKillPod", stopped.error());
    stopped_sandboxes_.insert(id);
  }
  co_return {};
}

Task<> PodActions::KeepFiles() {
  // Oldest first, since evidence is ordered as it is kept.
  for (const Instance& instance : std::views::reverse(observed_.instances)) {
    if (instance.remembered || instance.state == InstanceState::kCreated) continue;
    if (linked_.insert(instance.id).second) co_await context_.host.LinkLog(pod_, instance);
    if (instance.state == InstanceState::kExited && context_.keep_evidence &&
        evidence_kept_.insert(instance.id).second) {
      co_await context_.keep_evidence(pod_, instance);
    }
  }
}

Task<Status> PodActions::Remove(Garbage garbage) {
  activity_ = "removing old containers";
  for (const Instance& instance : garbage.instances) {
    // Files first: once the runtime has let go of an instance, nothing would lead to them.
    if (instance.state == InstanceState::kExited) co_await context_.host.RemoveInstanceFiles(pod_, instance);
    const Status removed = co_await runtime().RemoveContainer(instance.id);
    if (!IsGone(removed)) co_return Because("FailedSync", removed.error());
    for (auto* ids : {&told_to_stop_, &linked_, &evidence_kept_}) ids->erase(instance.id);
  }
  for (const SandboxId& id : garbage.sandboxes) {
    Status removed = stopped_sandboxes_.contains(id) ? Status() : co_await runtime().StopSandbox(id);
    if (removed) removed = co_await runtime().RemoveSandbox(id);
    if (!IsGone(removed)) co_return Because("FailedSync", removed.error());
    stopped_sandboxes_.erase(id);
  }
  co_return {};
}

}  // namespace podloop
