#include "agent/why/why.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "base/words.h"

namespace podloop::debug {
namespace {

constexpr Duration kSlowCall = 10s;

struct ObstacleWords {
  Reason reason;
  std::string_view cause;
  std::string_view advice;
};
constexpr auto kPodObstacles = std::to_array<ObstacleWords>({
    {Reason::kFailedMount, "One of its volumes cannot be set up.", "It starts once what the volume needs is there."},
    {Reason::kNetworkNotReady, "The node's pod network is not ready.",
     "It starts once a CNI network is configured; `podloopctl doctor` says how. A pod with hostNetwork needs none."},
    {Reason::kFailedCreatePodSandBox, "The runtime cannot make its sandbox.",
     "The usual causes are the CNI plugins and the sandbox image; `podloopctl doctor` checks both."},
    {Reason::kFailedCreatePodContainer, "Its cgroup cannot be made.", "`podloopctl doctor` checks the cgroup driver."},
    {Reason::kFailedMakePodDataDirectories, "Its folders cannot be made.",
     "It starts once the state and log folders can be written; `podloopctl doctor` checks both."},
    {Reason::kFailedKillPod, "The runtime has failed to stop it.", "Nothing takes its place until it has stopped."},
    {Reason::kFailedUnmount, "One of its volumes cannot be unmounted.", "It is not deleted until that has been done."},
    {Reason::kFailedSync, "podloop could not bring it up to date.", ""},
    {Reason::kDeviceNotFound, "A device that podloop.io/devices names is absent.",
     "It starts once the device is there."},
    {Reason::kDevicePluginUnavailable, "It waits for a device plugin.",
     "It starts once the plugin has registered and listed its devices."},
    {Reason::kFailedAllocateDevices, "Its devices cannot be allocated.", "The plugin's own log may say more."},
    {Reason::kFailedPrepareDynamicResources, "Its resource claims cannot be prepared.",
     "`podloopctl node` lists the drivers that have registered."},
    {Reason::kFailedUnprepareDynamicResources, "It has stopped, but its resource claims cannot be unprepared.",
     "The cluster hears of its end once that has been done."},
    {Reason::kResizeError, "It cannot be given its new size.", "It runs on with what it has."},
    {Reason::kTopologyAffinityError, "Its CPUs, memory and devices cannot be placed as topologyManagerPolicy asks.",
     "It starts once other pods have freed enough on one NUMA node."},
    {Reason::kSmtAlignmentError, "It cannot be given whole cores, as full-pcpus-only asks.", ""},
    {Reason::kUnsupportedField, "It is held back, because it asks for something that podloop cannot honour.",
     "Nothing of it runs until its manifest mends or drops that field."},
});

std::string Sentences(std::string_view first, std::string_view second) {
  return std::string(Trim(fmt::format("{} {}", first, second)));
}

Finding ExplainObstacle(const Facts& facts, const Obstacle& obstacle) {
  const auto* known = std::ranges::find(kPodObstacles, obstacle.reason, &ObstacleWords::reason);
  const ObstacleWords wording = known != kPodObstacles.end() ? *known : ObstacleWords{{}, "It cannot start.", ""};
  const std::string retry =
      obstacle.retry_at ? fmt::format("podloop tries again {}.", When(facts, *obstacle.retry_at)) : "";
  return {Tone::kBad,
          std::string(Name(obstacle.reason)),
          std::string(wording.cause),
          {obstacle.message},
          Sentences(retry, wording.advice)};
}

std::optional<Finding> ExplainRuntime(const Facts& facts) {
  if (facts.node.runtime.problem.empty()) return std::nullopt;
  return Finding{
      Tone::kBad,
      "RuntimeDown",
      "The container runtime is out of reach, so the pod can be neither checked nor changed.",
      {facts.node.runtime.problem},
      "podloop keeps trying, and containers that run are left alone. `podloopctl doctor` checks the runtime."};
}

std::optional<Finding> ExplainHungCall(const Facts& facts) {
  for (const CallInFlight& call : facts.calls) {
    // Pulls and commands take as long as they take, and a stop may use its grace period.
    if (call.operation == Operation::kPullImage || call.operation == Operation::kExecSync) continue;
    Duration allowed = kSlowCall;
    if (call.operation == Operation::kStopContainer) {
      allowed += call.pod->deletion_grace.value_or(call.pod->spec.termination_grace);
    }
    const Duration age = facts.node.now - call.since;
    if (age < allowed) continue;
    const std::string_view suspect =
        call.operation == Operation::kRunSandbox
            ? "The runtime may be pulling its sandbox image; `podloopctl doctor` checks that."
            : "Look at the runtime's log, and for a dead network mount.";
    return Finding{Tone::kBad,
                   "RuntimeCallHung",
                   fmt::format("The runtime has not answered {} for {}.", Name(call.operation), words::Roughly(age)),
                   {fmt::format("{}({}) was called at {}", Name(call.operation), words::Shorten(call.target, 40),
                                words::Clock(facts.node.wall - age, facts.node.wall))},
                   Sentences("The call ends at its deadline and is made again; other pods go on.", suspect)};
  }
  return std::nullopt;
}

std::vector<std::string> StopEvidence(const PodView& view) {
  std::vector<std::string> evidence;
  if (!view.activity.empty()) evidence.push_back("under way: " + view.activity);
  if (view.obstacle) evidence.push_back(fmt::format("{}: {}", Name(view.obstacle->reason), view.obstacle->message));
  evidence.push_back(fmt::format("its grace period is {}",
                                 FormatDuration(view.pod->deletion_grace.value_or(view.pod->spec.termination_grace))));
  return evidence;
}

// The exit that has made the pod fail, if one of its containers got as far as that.
std::optional<Finding> ExplainFailure(const Facts& facts, const PodView& view) {
  if (!view.end || view.end->phase != Phase::kFailed || view.status == nullptr) return std::nullopt;
  for (const Container& container : view.pod->spec.containers) {
    const Terminated* exit = ExitOfWork(view, container);
    if (exit != nullptr && !EndedWell(view, container, *exit)) return ExplainExit(facts, container, *exit);
  }
  return std::nullopt;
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
  return {Tone::kBusy,
          "Stopped",
          fmt::format("It has been stopped, until `{}`.", Command(facts, "start")),
          {},
          "It keeps its volumes and logs, and stays stopped over a reboot."};
}

Finding ExplainObserving() {
  return {Tone::kBusy,
          "Observing",
          "podloop is asking the runtime what it already has of this pod.",
          {},
          "Nothing is started or stopped until it knows."};
}

Finding ExplainQueue(const Facts& facts) {
  if (facts.node.shutting_down) {
    return {Tone::kBusy,
            "Queued",
            "It waits, because the machine is shutting down.",
            {},
            "It goes on if the shutdown is called off, or after the next boot."};
  }
  if (!facts.earlier && !facts.node.leaving_pods.empty()) {
    return {Tone::kBusy,
            "Queued",
            "It waits for a pod that is leaving to free host ports or resources.",
            {"leaving: " + words::Shorten(Join(facts.node.leaving_pods, ", "), 400)},
            "It starts as soon as that pod has stopped."};
  }
  Finding finding{Tone::kBusy,
                  "Queued",
                  "It waits for its earlier version to stop.",
                  {},
                  "It starts as soon as that has gone, so that the two never run at once."};
  if (facts.earlier) {
    finding.evidence = StopEvidence(*facts.earlier);
    if (facts.earlier->obstacle) finding.tone = Tone::kBad;
  }
  return finding;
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

Finding ExplainReady(const Facts& facts, const Pod& pod, const PodStatus& status) {
  const WallTime since = status.FindCondition("Ready")->last_transition;
  Finding finding{Tone::kGood, "Ready",
                  fmt::format("It has been ready for {}, since {}.", words::Roughly(facts.node.wall - since),
                              words::Clock(since, facts.node.wall))};
  for (const Container& container : pod.spec.containers) {
    const ContainerStatus* found = status.FindContainer(container.name);
    if (found == nullptr || !found->last_state || container.role == ContainerRole::kInit) continue;
    finding.evidence.push_back(fmt::format("{} has restarted {}; it last exited {} ({}) at {}", Subject(container),
                                           words::Times(found->restart_count), found->last_state->exit_code,
                                           found->last_state->reason,
                                           words::Clock(found->last_state->finished_at, facts.node.wall)));
  }
  return finding;
}

Finding ExplainGates(const Pod& pod, const PodCondition& ready) {
  return {Tone::kBad,
          ready.reason,
          "Its containers are ready, but a readiness gate is not.",
          {ready.message},
          pod.IsFromApp()  ? "Nothing can open a gate without a cluster: remove readinessGates."
          : pod.IsStatic() ? "Nothing can open a gate of a static pod: remove spec.readinessGates."
                           : "It becomes ready when the controller that owns the gate sets its condition."};
}

// The containers that keep the pod from being ready, the worst first.
std::vector<Finding> ExplainContainers(const Facts& facts, const Pod& pod, const PodStatus& status) {
  const PodCondition* initialized = status.FindCondition("Initialized");
  const bool initializing = initialized != nullptr && initialized->status != "True";
  std::vector<Finding> findings;
  for (const Container& container : pod.spec.containers) {
    const ContainerStatus* found = status.FindContainer(container.name);
    if (found == nullptr || container.role == ContainerRole::kEphemeral) continue;
    if (initializing && container.role == ContainerRole::kSidecar && found->started) continue;
    std::optional<Finding> finding = ExplainContainer(facts, container, *found);
    if (!finding) continue;
    if (initializing && container.role != ContainerRole::kRegular) {
      finding->evidence.emplace_back(container.role == ContainerRole::kInit
                                         ? "the containers after it wait until it has exited 0"
                                         : "the containers after it wait until it has started");
      return {std::move(*finding)};
    }
    // Containers that only await their turn all say the same.
    if (std::ranges::count(findings, finding->cause, &Finding::cause) > 0) continue;
    const auto place =
        finding->tone == Tone::kBad ? std::ranges::find(findings, Tone::kBusy, &Finding::tone) : findings.end();
    findings.insert(place, std::move(*finding));
  }
  return findings;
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

std::vector<Finding> ExplainPod(const Facts& facts, const PodView& view) {
  const Pod& pod = *view.pod;
  const PodStatus* status = view.status;
  if (view.wanted && !pod.IsBeingDeleted() && view.end) return ExplainEndedPod(facts, view);
  if (view.wanted && view.IsStopped()) return {ExplainStopped(facts)};
  if (auto down = ExplainRuntime(facts)) return {std::move(*down)};
  if (auto hung = ExplainHungCall(facts)) return {std::move(*hung)};
  if (view.IsEvicted()) return {ExplainEviction(facts, *view.obstacle)};
  if (!view.wanted || pod.IsBeingDeleted() || view.stage == PodStage::kStopping) return {ExplainStopping(facts, view)};
  if (view.stage == PodStage::kQueued) return {ExplainQueue(facts)};

  std::vector<Finding> findings;
  if (status != nullptr && status->IsReady()) findings.push_back(ExplainReady(facts, pod, *status));
  if (view.obstacle) findings.push_back(ExplainObstacle(facts, *view.obstacle));
  if (!findings.empty()) return findings;
  if (status == nullptr) return {ExplainObserving()};
  findings = ExplainContainers(facts, pod, *status);
  if (!findings.empty()) return findings;
  const PodCondition* ready = status->FindCondition("Ready");
  const PodCondition* containers_ready = status->FindCondition("ContainersReady");
  if (ready != nullptr && !pod.spec.readiness_gates.empty() && containers_ready != nullptr &&
      containers_ready->status == "True")
    return {ExplainGates(pod, *ready)};
  return {{Tone::kBusy, "Syncing", "podloop is bringing it up to date."}};
}

std::optional<Finding> ExplainPendingResize(const PodView& view) {
  if (!view.pod->pending_resize || view.stage != PodStage::kSyncing) return std::nullopt;
  const Cause& cause = view.pod->pending_resize->cause;
  const bool deferred = cause.reason == Reason::kDeferred;
  return Finding{deferred ? Tone::kBusy : Tone::kBad,
                 "Resize" + Name(cause),
                 "It has not been given the size that it asks for.",
                 {cause.message},
                 deferred ? "It gets that size once there is room." : "It keeps its size until it asks for another."};
}

Finding ExplainMovedTag(const Facts& facts, const MovedTag& tag) {
  return {
      Tone::kBusy,
      "TagMoved",
      fmt::format("The tag {} now names another image than the one that container {} runs.", tag.image, tag.container),
      {fmt::format("it runs {}, and the tag names {}", words::ShortId(tag.running_id), words::ShortId(tag.current_id))},
      fmt::format("The next start of that container uses the new image. `{}` does that now.",
                  Command(facts, "restart"))};
}

}  // namespace

std::vector<Finding> Explain(const Facts& facts) {
  std::vector<Finding> findings;
  const auto add = [&findings](std::optional<Finding> finding) {
    if (finding && std::ranges::count(findings, finding->cause, &Finding::cause) == 0)
      findings.push_back(std::move(*finding));
  };
  if (facts.view) {
    findings = ExplainPod(facts, *facts.view);
  } else if (IsExpected(facts)) {
    add(ExplainRuntime(facts).value_or(ExplainObserving()));
  }
  add(ExplainRelease(facts));
  if (findings.empty()) return {ExplainAbsence(facts)};
  for (const FileReport* file : facts.files) add(ExplainFile(facts, *file));
  if (facts.view) {
    for (const Container& container : facts.view->pod->spec.containers) {
      add(ExplainLiveness(facts, container));
      add(ExplainRecentCrash(facts, container));
    }
  }
  if (facts.view) add(ExplainPendingResize(*facts.view));
  for (const MovedTag& tag : facts.moved_tags) add(ExplainMovedTag(facts, tag));
  return findings;
}

std::string InOneSentence(const Finding& finding) {
  if (finding.evidence.empty() || finding.evidence.front().empty()) return finding.cause;
  std::string_view cause = finding.cause;
  if (cause.ends_with('.')) cause.remove_suffix(1);
  return fmt::format("{} ({}).", cause, Printable(words::Shorten(Trim(finding.evidence.front()), 300)));
}

bool IsExpected(const Facts& facts) {
  return std::ranges::any_of(facts.files, [](const FileReport* file) { return file->state == FileState::kLoaded; });
}

std::string_view Name(Tone tone) {
  constexpr std::array<std::string_view, 4> kNames{"good", "busy", "bad", "done"};
  return kNames[static_cast<size_t>(tone)];
}

std::string Command(const Facts& facts, std::string_view verb, std::string_view flags) {
  return fmt::format("podloopctl {} {}{}{}{}", verb, facts.name, facts.ns == "default" ? "" : " -n " + facts.ns,
                     flags.empty() ? "" : " ", flags);
}

std::string When(const Facts& facts, TimePoint time) {
  if (time <= facts.node.now) return "in a moment";
  return "in " + words::Roughly(std::chrono::ceil<Seconds>(time - facts.node.now));
}

}  // namespace podloop::debug
