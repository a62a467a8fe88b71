#include "status/conditions.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace podloop {
namespace {

PodCondition Holding(std::string type, std::string reason = "") { return {std::move(type), "True", std::move(reason)}; }

PodCondition Unmet(std::string type, std::string reason = "", std::string message = "") {
  return {std::move(type), "False", std::move(reason), std::move(message)};
}

PodCondition InitializedCondition(const Pod& pod, const PodStatus& status) {
  if (status.phase == Phase::kSucceeded) return Holding("Initialized", "PodCompleted");
  const bool app_has_run = std::ranges::any_of(status.containers, [](const ContainerStatus& container) {
    return !std::holds_alternative<Waiting>(container.state) || container.last_state;
  });
  std::vector<std::string> incomplete;
  for (const ContainerStatus& container : status.init_containers) {
    const bool sidecar = pod.FindContainer(container.name)->role == ContainerRole::kSidecar;
    if (!(sidecar ? container.started : container.ready)) incomplete.push_back(container.name);
  }
  if (app_has_run || incomplete.empty()) return Holding("Initialized");
  return Unmet("Initialized", "ContainersNotInitialized",
               fmt::format("containers with incomplete status: [{}]", Join(incomplete, " ")));
}

PodCondition ContainersReadyCondition(const Pod& pod, const PodStatus& status) {
  if (status.phase == Phase::kSucceeded) return Unmet("ContainersReady", "PodCompleted");
  if (status.phase == Phase::kFailed) return Unmet("ContainersReady", "PodFailed");
  std::vector<std::string> unready;
  for (const Container& container : pod.spec.containers) {
    if (container.role != ContainerRole::kRegular && container.role != ContainerRole::kSidecar) continue;
    const ContainerStatus* seen = status.FindContainer(container.name);
    if (seen == nullptr || !seen->ready) unready.push_back(container.name);
  }
  if (unready.empty()) return Holding("ContainersReady");
  return Unmet("ContainersReady", "ContainersNotReady",
               fmt::format("containers with unready status: [{}]", Join(unready, " ")));
}

PodCondition ReadyCondition(const Pod& pod, const PodCondition& containers_ready) {
  if (containers_ready.status != "True") return Unmet("Ready", containers_ready.reason, containers_ready.message);
  std::vector<std::string> closed;
  for (const std::string& gate : pod.spec.readiness_gates) {
    const PodCondition* condition = pod.api_status ? pod.api_status->FindCondition(gate) : nullptr;
    if (condition == nullptr) {
      closed.push_back(fmt::format("corresponding condition of pod readiness gate \"{}\" does not exist.", gate));
    } else if (condition->status != "True") {
      closed.push_back(
          fmt::format("the status of pod readiness gate \"{}\" is not \"True\", but {}", gate, condition->status));
    }
  }
  return closed.empty() ? Holding("Ready") : Unmet("Ready", "ReadinessGatesNotReady", Join(closed, ", "));
}

}  // namespace

std::vector<PodCondition> ConditionsOf(const Pod& pod, const PodStatus& status, bool sandbox_ready) {
  const PodCondition containers_ready = ContainersReadyCondition(pod, status);
  return {sandbox_ready ? Holding("PodReadyToStartContainers") : Unmet("PodReadyToStartContainers"),
          InitializedCondition(pod, status), ReadyCondition(pod, containers_ready), containers_ready,
          Holding("PodScheduled")};
}

void RefreshReadiness(const Pod& pod, PodStatus& status) {
  const PodCondition containers_ready = ContainersReadyCondition(pod, status);
  for (PodCondition& condition : status.conditions) {
    if (condition.type == "ContainersReady") condition = containers_ready;
    if (condition.type == "Ready") condition = ReadyCondition(pod, containers_ready);
  }
}

}  // namespace podloop
