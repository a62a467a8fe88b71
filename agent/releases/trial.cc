#include "agent/releases/trial.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/restart_policy.h"

namespace podloop {
namespace {

// Without a probe a container is Ready as soon as it starts, even if it then crashes.
constexpr Duration kSteadyWithoutProbe = 5s;
constexpr int kTrialSlices = 10;
constexpr Duration kShortestSlice = 500ms;

bool IsProbed(const PodSpec& spec) {
  return std::ranges::all_of(spec.containers, [](const Container& container) {
    return container.role != ContainerRole::kRegular || container.readiness || container.startup;
  });
}

StringMap ImageIdsOf(const PodView& view) {
  StringMap ids;
  for (const auto* containers : {&view.status->init_containers, &view.status->containers}) {
    for (const ContainerStatus& container : *containers) {
      const Instance* newest = view.observed->Newest(container.name);
      const bool has_local = newest != nullptr && !newest->local_image_id.empty();
      if (!container.image_id.empty()) ids[container.name] = has_local ? newest->local_image_id : container.image_id;
    }
  }
  return ids;
}

}  // namespace

Trial::Finding Trial::Observe(Ledger& ledger, const Pod& pod, const PodView& view, TimePoint now, WallTime wall_now) {
  const PodStatus& status = *view.status;
  Finding finding;
  begun_ = true;
  const bool succeeded = status.phase == Phase::kSucceeded;
  if (succeeded || status.IsReady()) {
    ready_since_ = ready_since_.value_or(now);
    const TimePoint steady_at = *ready_since_ + (succeeded || IsProbed(pod.spec) ? 0s : kSteadyWithoutProbe);
    if (now < steady_at) finding.next_look = steady_at;
    finding.steady = now >= steady_at;
    NoteReady(ledger, view, finding.steady, wall_now, finding);
  } else {
    ready_since_.reset();
    if (std::exchange(unproven_, false)) {
      Revision& revision = *ledger.Find(ledger.running);
      revision.ready_at = {};
      revision.image_ids.clear();
      finding.ledger_changed = true;
    }
  }
  if (ledger.trial_left) CountDown(ledger, pod.options.revert_after.value_or(0s), now, finding);
  return finding;
}

bool Trial::Suspend(Ledger& ledger, const Pod& pod) {
  ready_since_.reset();
  slice_end_ = {};
  const Duration whole = pod.options.revert_after.value_or(0s);
  return ledger.trial_left && std::exchange(*ledger.trial_left, whole) != whole;
}

void Trial::NoteReady(Ledger& ledger, const PodView& view, bool steady, WallTime wall_now, Finding& finding) {
  Revision& revision = *ledger.Find(ledger.running);
  // It counts from the first moment, since the next edit may come before it is steady.
  const bool first = !revision.WasReady();
  unproven_ = !steady && (first || unproven_);
  if (StringMap ids = ImageIdsOf(view); first || (steady && ids != revision.image_ids)) {
    if (first) revision.ready_at = wall_now;
    revision.image_ids = std::move(ids);
    finding.ledger_changed = true;
  }
  if (steady && std::exchange(ledger.trial_left, std::nullopt)) {
    finding.outcome = Outcome::kPassed;
    finding.ledger_changed = true;
  }
}

// Each slice is charged before it passes, so a release that keeps bringing the machine down still runs out of time.
void Trial::CountDown(Ledger& ledger, Duration whole, TimePoint now, Finding& finding) {
  if (slice_end_ <= now && *ledger.trial_left > 0s) {
    const Duration slice = std::min(*ledger.trial_left, std::max(whole / kTrialSlices, kShortestSlice));
    *ledger.trial_left -= slice;
    slice_end_ = now + slice;
    finding.ledger_changed = true;
  }
  if (now < slice_end_) {
    finding.next_look = std::min(finding.next_look, slice_end_);
  } else if (!ready_since_) {
    finding.outcome = Outcome::kLost;
  }
}

std::optional<Duration> Trial::TimeLeft(const Ledger& ledger, TimePoint now) const {
  if (!ledger.trial_left) return std::nullopt;
  return *ledger.trial_left + std::max<Duration>(slice_end_ - now, 0s);
}

bool IsServing(const Pod& pod, const PodStatus& status) {
  const auto serves = [](const Container& container) {
    return container.role == ContainerRole::kRegular && container.readiness;
  };
  const auto runs_once = [](const Container& container) {
    return container.role == ContainerRole::kRegular && container.restart_policy == RestartPolicy::kNever;
  };
  return pod.spec.restart_policy == RestartPolicy::kOnFailure && !IsTerminal(status.phase) &&
         std::ranges::any_of(pod.spec.containers, serves) && std::ranges::none_of(pod.spec.containers, runs_once);
}

bool MayRevertTo(const Revision& revision, const Pod& pod) {
  return RunsOnlyServers(pod.spec) || revision.interrupted_server;
}

std::string WhyNotReady(const PodStatus& status) {
  if (!status.message.empty()) return status.message;
  for (const auto* containers : {&status.init_containers, &status.containers}) {
    for (const ContainerStatus& container : *containers) {
      if (container.ready) continue;
      const auto* waiting = std::get_if<Waiting>(&container.state);
      const auto* ended = std::get_if<Terminated>(&container.state);
      if (waiting != nullptr && container.last_state) ended = &*container.last_state;
      if (ended != nullptr) return fmt::format("container {} exited with code {}", container.name, ended->exit_code);
      if (waiting != nullptr) return fmt::format("container {} was waiting ({})", container.name, waiting->reason);
      return fmt::format("container {} was running but not ready", container.name);
    }
  }
  return "its containers had not started";
}

}  // namespace podloop
