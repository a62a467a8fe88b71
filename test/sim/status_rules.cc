#include "test/sim/status_rules.h"

#include <algorithm>

namespace podloop {
namespace {

// The loop takes no simulated time.
constexpr Duration kTimeToFollow = 1us;

bool MayNotFit(const Pod& pod) {
  return MillicoresOf(pod) > 0 || HasHostPorts(pod) || AsksForDevices(pod) || !pod.spec.node_selector.empty();
}

// The older record may be from before a start, which also set the deadline's clock back.
bool MayHoldStop(const Story& story) { return !story.halted.empty(); }

}  // namespace

using enum Excuse;

void StatusRules::Check(const StatusManager::Entry& entry) {
  Story& story = history_.stories.at(entry.pod->uid);
  const PodStatus& status = entry.status;
  story.shown_since = story.shown_since.value_or(history_.now());
  const PodStatus* told = entry.pod->api_status.get();
  story.end_lost &= told == nullptr || !IsTerminal(told->phase);
  CheckPhase(story, status);
  bool all_ready = true;
  for (const auto* list : {&status.init_containers, &status.containers}) {
    for (const ContainerStatus& container : *list) {
      CheckContainer(story, container);
      all_ready &= container.ready || entry.pod->FindContainer(container.name)->role == ContainerRole::kInit;
    }
  }
  referee_.Expect(status.IsReady() == all_ready, story.pod.get(), "Ready does not follow the containers");
  const bool stopped = story.wanted && history_.MustStayStopped(*story.pod);
  referee_.Expect(!stopped || (!status.IsReady() && !story.refused), story.pod.get(),
                  "a stopped pod is shown as Ready or refused");
  story.record_lost = false;
  if (std::exchange(story.end_lost, false)) story.terminal_since = history_.now();
  if (std::exchange(story.count_unstored, false)) story.count_raised = history_.now();
}

void StatusRules::CheckPhase(Story& story, const PodStatus& status) {
  const Pod& pod = *story.pod;
  const bool refused = status.message.starts_with("Pod was rejected");
  const bool closed = pod.IsStatic() ? node_.facts.shutting_down : story.met_closed_node || story.end_forgotten;
  const bool newly_refused = refused && !std::exchange(story.refused, true);
  story.refused = refused;
  referee_.Expect(!newly_refused || MayNotFit(pod) || closed, &pod, "it was refused without a cause");
  // A static pod's refusal is no end.
  const bool ended = IsTerminal(status.phase) && !(refused && pod.IsStatic());
  const std::optional<Phase> before = std::exchange(story.terminal, ended ? std::optional(status.phase) : std::nullopt);
  // The status of a pod that is gone from the API server goes nowhere.
  const bool new_life = !story.permits.empty() && status.phase != Phase::kSucceeded;
  if (before && !new_life && (story.wanted || pod.IsStatic())) {
    referee_.Expect(status.phase == before, &pod, "a terminal phase changed",
                    {{kRecordLost, story.end_lost && !CanRecomputeEnd(story, *before)}});
  }
  story.end_forgotten |= before && status.phase != before && !pod.IsStatic();
  story.ended_by_node |= story.end_forgotten;
  if (!IsTerminal(status.phase)) return;
  if (before != status.phase) story.terminal_since = history_.now();
  story.needs_room = true;
  story.shown_since.reset();
  for (const FakeContainer* container : node_.runtime.ContainersOf(pod.uid)) {
    referee_.Expect(!container->process.alive, &pod, "a terminal phase while a container runs");
  }
  // With nothing run, the status is of a life whose folder has gone.
  if (before == status.phase || refused || story.end_forgotten || (!story.life && story.follows_removal)) return;
  status.phase == Phase::kSucceeded ? CheckSuccess(story) : CheckFailure(story);
}

// Whether the end follows from the runtime and the older record alone.
bool StatusRules::CanRecomputeEnd(const Story& story, Phase end) const {
  const bool true_clock = story.clock_gained == 0s && story.clock_lost == 0s;
  bool all_there = true;
  bool any_failed = false;
  bool any_stored = false;
  bool all_look_done = true;
  for (const auto& [name, id] : story.last_runs) {
    const ContainerRun& run = history_.runs.at(id);
    if (run.spec->role == ContainerRole::kSidecar) continue;
    const bool there = node_.runtime.containers().contains(id) && !run.code_lost;
    // The older record may hold an intent to stop it, and only a true clock shows that its exit came first.
    all_there &= there && (true_clock || !run.grace_began);
    any_stored |= !run.start_lost;
    // Only the record tells a process that left with 0 on SIGTERM from one that had finished.
    all_look_done &= run.DidItsWork() || (run.record_lost && run.signalled && run.exit_code == 0);
    any_failed |= run.exit_code != 0 && !run.image_changed && (there || !run.start_lost);
  }
  if (end == Phase::kSucceeded) return all_there;
  const bool plain = !story.ended_by_node && !story.may_lose_volumes && !MayNotFit(*story.pod) &&
                     !story.met_closed_node && story.life == 0 && !MayHoldStop(story);
  const bool looks_over =
      history_.IsOver(story) || (all_look_done && story.last_runs.size() == story.pod->spec.containers.size() &&
                                 story.pod->spec.restart_policy != RestartPolicy::kAlways);
  if (any_stored && plain && true_clock && history_.IsOverdue(story) && !looks_over) return true;
  // What a stop for maintenance has cut short is to run again, whatever else has failed.
  return any_failed && story.pod->spec.restart_policy == RestartPolicy::kNever && story.life == 0 &&
         story.cannot_start.empty() && (!MayHoldStop(story) || all_there);
}

// The end that is shown is then an earlier life's.
bool StatusRules::IsLifeForgotten(const Story& story) const {
  return story.record_lost && story.life > 0 && node_.runtime.ContainersOf(story.pod->uid).empty();
}

void StatusRules::CheckSuccess(const Story& story) {
  const Pod& pod = *story.pod;
  const bool server = pod.spec.restart_policy == RestartPolicy::kAlways;
  referee_.Expect(!server || !story.wanted, &pod, "it has succeeded under policy Always");
  for (const Container& container : pod.spec.containers) {
    if (container.role != ContainerRole::kRegular) continue;
    const ContainerRun* run = history_.LastRun(story, container);
    if (run == nullptr && history_.WorkedInResumedLife(story, container)) continue;
    bool worked = false;
    bool forgotten = IsLifeForgotten(story);
    bool wiped = false;
    if (run != nullptr) {
      const bool in_runtime = node_.runtime.containers().contains(story.last_runs.at(container.name));
      worked = server ? run->exit_code == 0 : run->DidItsWork();
      forgotten |= run->record_lost && run->signalled;
      forgotten |= run->start_lost && !in_runtime;
      wiped |= run->start_wiped;
    }
    referee_.Expect(worked, &pod, "it has succeeded without having done its work",
                    {{kRecordLost, forgotten}, {kNotYetStored, wiped}});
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
    // A restart or a stop that was never on disk has cost it its sandbox.
    forgotten |= never && (!story.permits.empty() || story.halted.contains(run->sandbox)) &&
                 story.unrecorded_sandboxes.contains(run->sandbox);
    forgotten |=
        run->record_lost && run->DidItsWork() && run->grace_began && story.clock_gained + story.clock_lost > 0s;
    raced |= run->raced_stop;
    code_lost |= run->code_lost;
    wiped |= run->end_wiped;
    forgotten |= run->record_lost && run->DidItsWork() &&
                 !node_.runtime.containers().contains(story.last_runs.at(container.name));
  }
  // A new life that ends before anything of it has run owes nothing to the last.
  app_worked &= story.permits.empty();
  referee_.Expect(has_cause && !app_worked, &pod, "it has failed without a cause, or though its work was done",
                  {{kExitRacedStop, raced && app_worked},
                   {kExitCodeLost, code_lost},
                   {kNotYetStored, wiped && (never || app_worked)},
                   {kRecordLost, forgotten || IsLifeForgotten(story)}});
}

void StatusRules::CheckContainer(Story& story, const ContainerStatus& container) {
  const Pod& pod = *story.pod;
  const int before = std::exchange(story.restart_counts[container.name], container.restart_count);
  referee_.Expect(
      container.restart_count >= before, &pod, "a restart count fell",
      {{kRecordLost, story.record_lost && before > 0}, {kNotYetStored, story.count_unstored && before > 0}});
  if (container.restart_count > before) story.count_raised = history_.now();
  const auto found = history_.runs.find(BareId(container.container_id));
  if (found == history_.runs.end())
    return referee_.Expect(!container.ready, &pod, "a container that never ran is ready");
  ContainerRun& run = found->second;
  run.start_shown = run.start_shown.value_or(history_.now());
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
