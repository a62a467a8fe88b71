#include "agent/why/status_word.h"

#include <fmt/core.h>

#include "agent/why/parts.h"

namespace podloop::debug {
namespace {

bool HasCompleted(const PodView& view, const ContainerStatus& status) {
  const auto* exit = std::get_if<Terminated>(&status.state);
  if (exit == nullptr) return false;
  const Instance* instance = FindInstance(view, exit->container_id);
  return instance != nullptr ? instance->Succeeded() : exit->exit_code == 0;
}

bool HasObstacle(const PodView& view, const std::string& container) {
  const auto found = view.container_obstacles.find(container);
  return found != view.container_obstacles.end() && found->second.reason != Reason::kNone;
}

std::optional<std::string> InitWord(const PodView& view, const PodStatus& status) {
  const PodCondition* initialized = status.FindCondition("Initialized");
  if (initialized == nullptr || initialized->status == "True") return std::nullopt;
  size_t done = 0;
  for (const ContainerStatus& init : status.init_containers) {
    const Container* container = view.pod->FindContainer(init.name);
    if (container != nullptr && container->role == ContainerRole::kSidecar ? init.started : HasCompleted(view, init)) {
      ++done;
      continue;
    }
    const bool held = std::holds_alternative<Waiting>(init.state) && HasObstacle(view, init.name);
    if (held || std::holds_alternative<Terminated>(init.state)) return "Init:" + StateWord(view, init);
    break;
  }
  return fmt::format("Init:{}/{}", done, status.init_containers.size());
}

}  // namespace

std::string StateWord(const PodView& view, const ContainerStatus& status) {
  if (const auto* waiting = std::get_if<Waiting>(&status.state))
    return waiting->reason.empty() ? "Waiting" : waiting->reason;
  const auto* exit = std::get_if<Terminated>(&status.state);
  if (exit == nullptr) return "Running";
  // A sidecar, or a server that is deleted, is stopped on its pod's way to success.
  const bool succeeded = view.end && view.end->phase == Phase::kSucceeded;
  const Instance* instance = FindInstance(view, exit->container_id);
  if (!succeeded && exit->exit_code == 0 && instance != nullptr && instance->notes.stop) return "Killed";
  return exit->reason.empty() ? fmt::format("ExitCode:{}", exit->exit_code) : exit->reason;
}

std::string StatusWord(const PodView& view) {
  if (!view.wanted || view.pod->IsBeingDeleted()) return "Terminating";
  if (view.IsStopped()) return "Stopped";
  if (view.stage == PodStage::kQueued && !view.IsEvicted()) return "Queued";
  if (view.status == nullptr) return "Unknown";
  const PodStatus& status = *view.status;
  if (!status.reason.empty()) return status.reason;
  if (view.obstacle && !status.IsReady()) return std::string(Name(view.obstacle->reason));
  if (auto word = InitWord(view, status)) return std::move(*word);
  std::string word = status.phase == Phase::kFailed ? "Failed" : "Completed";
  for (const ContainerStatus& container : status.containers) {
    if (std::holds_alternative<Running>(container.state)) {
      word = Name(status.phase);
    } else if (!HasCompleted(view, container)) {
      return StateWord(view, container);
    }
  }
  return word;
}

}  // namespace podloop::debug
