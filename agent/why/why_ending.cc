// Why a pod is stopping, has been stopped or has ended.

#include <fmt/core.h>

#include "agent/why/parts.h"
#include "base/text.h"
#include "base/words.h"

namespace podloop::debug {
namespace {

// The exit that has made the pod fail, if one of its containers got as far as that.
std::optional<Finding> ExplainFailure(const Facts& facts, const PodView& view) {
  if (!view.end || view.end->phase != Phase::kFailed || view.status == nullptr) return std::nullopt;
  for (const Container& container : view.pod->spec.containers) {
    const Terminated* exit = ExitOfWork(view, container);
    if (exit != nullptr && !EndedWell(view, container, *exit)) return ExplainExit(facts, container, *exit);
  }
  return std::nullopt;
}

std::string RefusalWords(const Cause& cause) {
  switch (cause.reason) {
    case Reason::kOutOf:
      return fmt::format("The node refused it, for lack of {}.",
                         cause.detail == "pods" ? "room for more pods" : cause.detail);
    case Reason::kNodePorts: return "The node refused it, because another pod has one of its host ports.";
    case Reason::kEvicted: return "The node refused it, being short of memory, disk or processes.";
    default: return fmt::format("The node refused it ({}).", Name(cause));
  }
}

// The node, not one of its containers, has ended the pod.
Finding ExplainCause(const Facts& facts, const Pod& pod, const Cause& cause, bool refused) {
  Finding finding{Tone::kBad, Name(cause), "The node has ended it.", {std::string(Trim(cause.message))}};
  if (refused) {
    finding.cause = RefusalWords(cause);
  } else if (cause.reason == Reason::kEvicted) {
    finding.cause = "It was evicted.";
  } else if (cause.reason == Reason::kDeadlineExceeded) {
    finding.cause = fmt::format("It ran for longer than its activeDeadlineSeconds, {}.",
                                FormatDuration(pod.spec.active_deadline.value_or(0s)));
  }
  if (!pod.IsStatic()) {
    finding.next = "It stays so. If it has a controller, that makes another.";
  } else if (refused) {
    finding.next =
        "It is tried again whenever the cause may have gone, as when another pod leaves or the node changes.";
  } else if (pod.IsFromApp()) {
    finding.next = fmt::format("`podloopctl why app/{}` says what its workload does about it.", pod.origin);
  } else {
    finding.next = fmt::format("It stays so until its manifest changes or you run `{}`.", Command(facts, "restart"));
  }
  return finding;
}

Finding ExplainEnd(const Facts& facts, const PodView& view, const PodEnd& end) {
  const Pod& pod = *view.pod;
  if (end.cause) return ExplainCause(facts, pod, *end.cause, end.refused);
  Finding finding{Tone::kBad, "Failed", "It has failed."};
  if (end.phase == Phase::kSucceeded) finding = {Tone::kDone, "Completed", "It has run to its end and succeeded."};
  if (std::optional<Finding> failure = ExplainFailure(facts, view)) {
    finding = std::move(*failure);
  } else {
    for (const Container& container : pod.spec.containers) {
      if (const Terminated* exit = ExitOfWork(view, container)) {
        finding.evidence.push_back(fmt::format("{} exited {} at {}", Subject(container), exit->exit_code,
                                               words::Clock(exit->finished_at, facts.node.wall)));
      } else if (container.role == ContainerRole::kRegular && end.phase == Phase::kFailed) {
        finding.evidence.push_back("no run of " + Subject(container) + " is known");
      }
    }
  }
  finding.next = pod.spec.restart_policy == RestartPolicy::kNever || end.phase == Phase::kSucceeded
                     ? "Its restartPolicy does not start it again."
                     : "podloop does not start it again.";
  if (pod.IsFromManifest()) finding.next += fmt::format(" `{}` runs it once more.", Command(facts, "restart"));
  if (pod.IsFromApp()) finding.next += fmt::format(" `podloopctl apps {}` shows how its Job stands.", pod.origin);
  return finding;
}

}  // namespace

std::vector<std::string> StopEvidence(const PodView& view) {
  std::vector<std::string> evidence;
  if (!view.activity.empty()) evidence.push_back("under way: " + view.activity);
  if (view.obstacle) evidence.push_back(fmt::format("{}: {}", Name(view.obstacle->reason), view.obstacle->message));
  evidence.push_back(fmt::format("its grace period is {}",
                                 FormatDuration(view.pod->deletion_grace.value_or(view.pod->spec.termination_grace))));
  return evidence;
}

Finding ExplainStopping(const Facts& facts, const PodView& view) {
  Finding finding{view.obstacle ? Tone::kBad : Tone::kBusy, "Stopping", "It is stopping.", StopEvidence(view),
                  "Containers that outlast the grace period are killed."};
  if (view.pod->IsBeingDeleted()) {
    finding.cause = "It is stopping, because it was deleted.";
  } else if (!view.wanted) {
    finding.cause = fmt::format("It is stopping, because {} no longer asks for it.",
                                view.pod->IsFromApp() ? "the app " + view.pod->origin : "its source");
  } else if (view.status != nullptr && !view.status->message.empty()) {
    finding.evidence.insert(finding.evidence.begin(), view.status->reason + ": " + view.status->message);
  }
  if (const std::optional<Finding> failure = ExplainFailure(facts, view)) {
    finding.evidence.push_back("it has failed: " + failure->cause);
    finding.evidence.insert(finding.evidence.end(), failure->evidence.begin(), failure->evidence.end());
  }
  return finding;
}

Finding ExplainEviction(const Facts& facts, const Obstacle& eviction) {
  const bool waits = eviction.retry_at > facts.node.now;
  return {Tone::kBad,
          std::string(Name(eviction.reason)),
          "It was evicted to protect the machine. Its emptyDir volumes, logs and containers are removed.",
          {std::string(Trim(eviction.message))},
          waits ? fmt::format("It starts again {}. `{}` skips the wait.", When(facts, *eviction.retry_at),
                              Command(facts, "restart"))
                : "It starts again once they are gone."};
}

Finding ExplainStopped(const Facts& facts) {
  const Pod& pod = *facts.view->pod;
  const std::string with_app =
      pod.IsAppReplica() ? fmt::format(", or `podloopctl start app/{}` if its whole app is stopped", pod.origin) : "";
  return {Tone::kBusy,
          "Stopped",
          fmt::format("It has been stopped, until `{}`{}.", Command(facts, "start"), with_app),
          {},
          "It keeps its volumes and logs, and stays stopped over a reboot."};
}

std::vector<Finding> ExplainEndedPod(const Facts& facts, const PodView& view) {
  Finding end = ExplainEnd(facts, view, *view.end);
  // The cluster shows the pod as running until its claims are unprepared.
  if (view.obstacle && view.obstacle->reason == Reason::kFailedUnprepareDynamicResources) {
    return {ExplainObstacle(facts, *view.obstacle), std::move(end)};
  }
  if (view.pod->claims && !view.activity.empty()) end.evidence.push_back("under way: " + view.activity);
  return {std::move(end)};
}

}  // namespace podloop::debug
