// Why a whole pod waits: for the node, the runtime or its turn.

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "agent/why/parts.h"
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

}  // namespace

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

}  // namespace podloop::debug
