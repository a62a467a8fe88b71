#include "agent/why/why.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "agent/why/parts.h"
#include "base/text.h"
#include "base/words.h"

namespace podloop::debug {
namespace {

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
    add(ExplainPendingResize(*facts.view));
  }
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
