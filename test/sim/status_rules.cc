#include "test/sim/status_rules.h"

#include <algorithm>

namespace podloop {
namespace {

// The loop takes no simulated time.
constexpr Duration kTimeToFollow = 1us;

}  // namespace

using enum Excuse;

void StatusRules::Check(const StatusManager::Entry& entry) {
  Story& story = history_.stories.at(entry.pod->uid);
  const PodStatus& status = entry.status;
  story.shown_since = story.shown_since.value_or(history_.now());
  CheckPhase(story, status);
  bool all_ready = true;
  for (const auto* list : {&status.init_containers, &status.containers}) {
    for (const ContainerStatus& container : *list) {
      CheckContainer(story, container);
      all_ready &= container.ready || entry.pod->FindContainer(container.name)->role == ContainerRole::kInit;
    }
  }
  referee_.Expect(status.IsReady() == all_ready, story.pod.get(), "Ready does not follow the containers");
  story.record_lost = story.wiped = false;
}

void StatusRules::CheckPhase(Story& story, const PodStatus& status) {
  const Pod& pod = *story.pod;
  const bool refused = status.message.starts_with("Pod was rejected");
  referee_.Expect(!refused || story.may_be_refused, &pod, "it was refused without a cause");
  // A static pod's refusal is no end.
  const bool ended = IsTerminal(status.phase) && !(refused && pod.IsStatic());
  const std::optional<Phase> before = std::exchange(story.terminal, ended ? std::optional(status.phase) : std::nullopt);
  // The status of a pod that is gone from the API server goes nowhere.
  if (before && story.permits.empty() && (story.wanted || pod.IsStatic())) {
    referee_.Expect(status.phase == before, &pod, "a terminal phase changed", {{kRecordLost, story.record_lost}});
  }
  if (!IsTerminal(status.phase)) return;
  for (const FakeContainer* container : node_.runtime.ContainersOf(pod.uid)) {
    referee_.Expect(!container->process.alive, &pod, "a terminal phase while a container runs");
  }
  // With nothing run, the status is of a life whose folder has gone.
  if (before == status.phase || refused || !story.permits.empty() || (!story.life && story.follows_removal)) return;
  status.phase == Phase::kSucceeded ? CheckSuccess(story) : CheckFailure(story);
}

void StatusRules::CheckSuccess(const Story& story) {
  const Pod& pod = *story.pod;
  const bool server = pod.spec.restart_policy == RestartPolicy::kAlways;
  referee_.Expect(!server || !story.wanted, &pod, "it has succeeded under policy Always");
  for (const Container& container : pod.spec.containers) {
    if (container.role != ContainerRole::kRegular) continue;
    const ContainerRun* run = history_.LastRun(story, container);
    referee_.Expect(run != nullptr && (server ? run->exit_code == 0 : run->DidItsWork()), &pod,
                    "it has succeeded without having done its work",
                    {{kRecordLost, run != nullptr && run->record_lost && (run->signalled || run->wiped_unstored)}});
  }
}

void StatusRules::CheckFailure(const Story& story) {
  const Pod& pod = *story.pod;
  const bool never = pod.spec.restart_policy == RestartPolicy::kNever;
  bool app_worked = pod.spec.restart_policy != RestartPolicy::kAlways;
  bool has_cause = !story.wanted || story.ended_by_node || history_.IsOverdue(story);
  bool raced = false, code_lost = false, wiped = false, forgotten = false;
  for (const Container& container : pod.spec.containers) {
    if (container.role == ContainerRole::kSidecar) continue;
    const ContainerRun* run = history_.LastRun(story, container);
    if (container.role == ContainerRole::kRegular) app_worked &= run != nullptr && run->DidItsWork();
    has_cause |= never && story.cannot_start.contains(container.name);
    if (run == nullptr) continue;
    // Its sandbox is dead by now in any case.
    has_cause |= never && (!run->DidItsWork() || story.broken_sandboxes.contains(run->sandbox) ||
                           story.paused.contains(run->sandbox));
    raced |= run->raced_stop;
    code_lost |= run->code_lost;
    wiped |= run->wiped_unstored;
    forgotten |= run->record_lost && !node_.runtime.containers().contains(story.last_runs.at(container.name));
  }
  referee_.Expect(has_cause && !app_worked, &pod,
                  app_worked ? "it has failed though its work was done" : "it has failed without a cause",
                  {{kExitRacedStop, raced && app_worked},
                   {kExitCodeLost, code_lost},
                   {kNotYetStored, wiped},
                   {kRecordLost, forgotten}});
}

void StatusRules::CheckContainer(Story& story, const ContainerStatus& container) {
  const Pod& pod = *story.pod;
  const int before = std::exchange(story.restart_counts[container.name], container.restart_count);
  referee_.Expect(container.restart_count >= before, &pod, "a restart count fell",
                  {{kRecordLost, story.record_lost && before > 0}, {kNotYetStored, story.wiped && before > 0}});
  const auto found = history_.runs.find(BareId(container.container_id));
  if (found == history_.runs.end())
    return referee_.Expect(!container.ready, &pod, "a container that never ran is ready");
  ContainerRun& run = found->second;
  if (!std::holds_alternative<Running>(container.state)) run.end_shown = run.end_shown.value_or(history_.now());
  if (!container.ready) return;
  if (run.spec->role == ContainerRole::kInit) {
    return referee_.Expect(run.DidItsWork(), &pod, "an init container that failed or was killed has passed",
                           {{kRecordLost, run.record_lost && run.signalled}});
  }
  referee_.Expect(run.HasStarted(), &pod, "a container is ready before its hook and its startup probe have passed");
  referee_.Expect(run.readiness_passes, &pod, "a container is ready against its probe",
                  {{kRecordLost, story.record_lost}, {kNotYetStored, std::exchange(run.unready_unstored, false)}});
  // What a new agent was excused for, it must now mend by probing.
  run.readiness_passes = true;
}

const ContainerStatus* StatusRules::Shown(const ContainerId& id) const {
  const ContainerRun& run = history_.runs.at(id);
  const StatusManager::Entry* entry = node_.agent ? node_.agent->statuses.Find(run.pod->uid) : nullptr;
  const ContainerStatus* container = entry != nullptr ? entry->status.FindContainer(run.spec->name) : nullptr;
  const bool shown = container != nullptr && container->container_id.ends_with(id.value) &&
                     std::holds_alternative<Running>(container->state);
  return shown ? container : nullptr;
}

std::optional<bool> StatusRules::DueReadiness(const ContainerId& id) const {
  const ContainerRun& run = history_.runs.at(id);
  if (!run.readiness_passes || (run.ended && node_.runtime.has_pidfds)) return false;
  if (run.ended || run.signalled || history_.HasCauseToStop(history_.stories.at(run.pod->uid), run))
    return std::nullopt;
  return true;
}

void StatusRules::ExpectReadinessToFollow(const ContainerId& id) {
  const ContainerRun& run = history_.runs.at(id);
  const ContainerStatus* shown = Shown(id);
  if (shown == nullptr || shown->ready == (run.readiness_passes && !run.ended)) return;
  due_.emplace_back(history_.now() + kTimeToFollow, id);
  timer_.StartAt(due_.front().first);
}

void StatusRules::CheckDueReadiness() {
  for (; !due_.empty() && due_.front().first <= history_.now(); due_.pop_front()) {
    const ContainerId& id = due_.front().second;
    const ContainerStatus* shown = Shown(id);
    if (shown == nullptr) continue;
    referee_.Expect(shown->ready == DueReadiness(id).value_or(shown->ready), history_.runs.at(id).pod.get(),
                    shown->ready ? "a container stays ready after its probe failed or it died"
                                 : "a container stays unready after its probe passed");
  }
  if (!due_.empty()) timer_.StartAt(due_.front().first);
}

}  // namespace podloop
