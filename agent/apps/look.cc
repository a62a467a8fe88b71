#include "agent/apps/look.h"

#include <fmt/format.h>

#include "base/text.h"

namespace podloop::apps {
namespace {

constexpr size_t kMostEvidence = 3;
constexpr int kEvidenceLines = 20;
constexpr size_t kEvidenceBytes = 2048;
constexpr Duration kLogReadLimit = 2s;
constexpr std::array kLastingWaits{Reason::kCrashLoopBackOff, Reason::kCreateContainerConfigError,
                                   Reason::kImagePullBackOff, Reason::kErrImageNeverPull};

bool IsDisruption(const std::optional<Cause>& cause) {
  return cause && (cause->reason == Reason::kEvicted || cause->reason == Reason::kPreempting ||
                   cause->reason == Reason::kTerminated || cause->reason == Reason::kNodeShutdown);
}

bool IsStuck(const PodStatus& status) {
  const auto is_held_up = [](const ContainerStatus& container) {
    const auto* waiting = std::get_if<Waiting>(&container.state);
    return waiting != nullptr &&
           std::ranges::any_of(kLastingWaits, [&](Reason reason) { return waiting->reason == Name(reason); });
  };
  const auto runs = [](const ContainerStatus& container) { return std::holds_alternative<Running>(container.state); };
  return std::ranges::none_of(status.containers, runs) && (std::ranges::any_of(status.init_containers, is_held_up) ||
                                                           std::ranges::any_of(status.containers, is_held_up));
}

// The instance's last failure if it has one, since its successor may only just have begun.
std::optional<Instance> TellingInstance(const ObservedPod& observed, const std::string& container) {
  for (const Instance& instance : observed.instances) {
    if (instance.name == container && instance.state == InstanceState::kExited && !instance.Succeeded())
      return instance;
  }
  const Instance* newest = observed.Newest(container);
  if (newest == nullptr || newest->state != InstanceState::kRunning || newest->notes.ready) return std::nullopt;
  return *newest;
}

}  // namespace

PodFacts LookAt(const AppParts& parts, const AppPod& pod) {
  if (pod.leaving) return {.gone = parts.holders.HasListedRuntime() && !parts.holders.HolderOf(pod.uid)};
  const std::optional<PodView> view = pod.counted ? std::nullopt : parts.pods.Find(pod.uid);
  if (!view || !view->wanted || view->status == nullptr) return {};
  const StatusManager::Entry* entry = parts.statuses.Find(pod.uid);
  PodFacts facts{.known = true,
                 .ready = view->status->IsReady() && entry != nullptr && !entry->leaving,
                 .stopped = view->IsStopped(),
                 .stuck = view->end ? view->end->refused : IsStuck(*view->status)};
  if (view->end && !view->end->refused) {
    facts.end = view->end->phase;
    facts.disrupted = IsDisruption(view->end->cause);
  }
  for (const auto* group : {&view->status->init_containers, &view->status->containers}) {
    for (const ContainerStatus& container : *group) {
      const auto* ended = std::get_if<Terminated>(&container.state);
      const bool backs_off = std::holds_alternative<Waiting>(container.state) && container.last_state &&
                             container.last_state->exit_code != 0;
      const bool has_failed = !facts.stopped && (backs_off || (ended != nullptr && ended->exit_code != 0));
      facts.restarts += container.restart_count;
      facts.failures += container.restart_count + (has_failed ? 1 : 0);
      if (ended != nullptr && ended->exit_code != 0) facts.exit_codes[container.name] = ended->exit_code;
      if (backs_off && !facts.end) facts.exit_codes[container.name] = container.last_state->exit_code;
    }
  }
  const auto is_done = [](const ContainerStatus& container) {
    const auto* ended = std::get_if<Terminated>(&container.state);
    return ended != nullptr && ended->exit_code == 0;
  };
  const std::vector<ContainerStatus>& containers = view->status->containers;
  facts.succeeding = !facts.stopped && !containers.empty() && std::ranges::all_of(containers, is_done);
  return facts;
}

std::optional<std::vector<Stray>> FindStrays(const AppParts& parts) {
  if (!parts.holders.HasListedRuntime()) return std::nullopt;
  std::vector<Stray> strays;
  for (const Leftover& leftover : parts.pods.Leftovers()) {
    const std::optional<UidHolder> holder = parts.holders.HolderOf(leftover.uid);
    if (holder && holder->source == Source::kApp) strays.push_back({leftover.uid, holder->ns, holder->name});
  }
  return strays;
}

Task<Explanation> ExplainFailure(const AppParts& parts, std::vector<PodUid> pods) {
  Explanation explanation;
  std::vector<std::pair<PodPtr, Instance>> witnesses;
  for (const PodUid& uid : pods) {
    const std::optional<PodView> view = parts.pods.Find(uid);
    if (!view) continue;
    if (const std::string why = explanation.sentence.empty() ? parts.explain(uid) : ""; !why.empty()) {
      explanation.sentence = fmt::format("pod {}: {}", view->pod->name, why);
    }
    for (const Container& container : view->pod->spec.containers) {
      if (view->observed == nullptr || witnesses.size() == kMostEvidence) break;
      if (auto instance = TellingInstance(*view->observed, container.name))
        witnesses.emplace_back(view->pod, *instance);
    }
  }
  for (const auto& [pod, instance] : witnesses) {
    const auto log = co_await WithTimeout(parts.loop, kLogReadLimit,
                                          parts.host.last_log(pod, instance, kEvidenceLines, kEvidenceBytes));
    const bool exited = instance.state == InstanceState::kExited;
    explanation.evidence.push_back({.pod = pod->name,
                                    .container = instance.name,
                                    .exit_code = exited ? std::optional(instance.exit_code) : std::nullopt,
                                    .log = ValidUtf8(log.value_or(""))});
  }
  co_return explanation;
}

}  // namespace podloop::apps
