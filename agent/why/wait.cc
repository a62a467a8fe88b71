#include "agent/why/wait.h"

#include <algorithm>
#include <array>

#include "agent/why/parts.h"
#include "api/restart_policy.h"
#include "status/pod_status_builder.h"

namespace podloop::debug {
namespace {

// The code in the status only stands in for one that nobody saw.
bool LacksOwnCode(const Instance& instance) {
  return instance.exit_kind == ExitKind::kCodeLost ||
         (instance.exit_code == kLostExitCode && instance.finished_at == WallTime());
}

int ExitCodeOf(const PodView& view) {
  if (view.end->phase == Phase::kSucceeded) return 0;
  for (const Container& container : view.pod->spec.containers) {
    const Terminated* exit = ExitOfWork(view, container);
    if (exit == nullptr || LacksOwnCode(*FindInstance(view, exit->container_id))) continue;
    if (exit->exit_code > 0 && exit->exit_code < 256) return exit->exit_code;
  }
  return 1;
}

// Nothing if what runs is what the file says.
std::optional<Progress> JudgeRevision(const Facts& facts) {
  using enum Progress::State;
  for (const FileReport* file : facts.files) {
    const std::optional<Finding> fault = ExplainFile(facts, *file);
    if (!fault || FindShadowed(facts, *file) != nullptr) continue;
    return Progress{fault->tone == Tone::kBad ? kHopeless : kPending, facts.view ? *fault : ExplainAbsence(facts)};
  }
  if (!facts.release || facts.release->state == ReleaseState::kRemoved) return std::nullopt;
  if (facts.release->state != ReleaseState::kCurrent) {
    return Progress{facts.release->state == ReleaseState::kRolledBack ? kHopeless : kPending, *ExplainRelease(facts)};
  }
  if (HasArrived(facts)) return std::nullopt;
  return Progress{kPending, {Tone::kBusy, "Starting", "It is starting."}};
}

Progress JudgePodStop(const Facts& facts) {
  const bool still = !facts.view || facts.view->IsStopped() || facts.view->stage == PodStage::kFinished;
  return {still && !facts.earlier ? Progress::State::kReached : Progress::State::kPending, Explain(facts).front()};
}

}  // namespace

Progress Judge(const Facts& facts, Goal goal) {
  using enum Progress::State;
  if (goal == Goal::kStopped) return JudgePodStop(facts);
  if (auto behind = JudgeRevision(facts)) return std::move(*behind);
  Finding finding = Explain(facts).front();
  if (!facts.view) return {finding.tone == Tone::kBusy || IsExpected(facts) ? kPending : kAbsent, std::move(finding)};
  const PodView& view = *facts.view;
  if (!view.wanted || view.status == nullptr) return {kPending, std::move(finding)};

  if (view.IsStopped()) return {kHopeless, std::move(finding)};
  if (view.end) {
    if (goal == Goal::kReady) return {kHopeless, std::move(finding)};
    return {kReached, std::move(finding), ExitCodeOf(view)};
  }
  if (goal == Goal::kReady) return {finding.tone == Tone::kGood ? kReached : kPending, std::move(finding)};
  if (NeverFinishes(view.pod->spec) && !view.pod->spec.active_deadline) {
    return {kHopeless,
            {Tone::kBad,
             "NeverFinishes",
             "It never finishes, because its restartPolicy is Always.",
             {},
             "Give a job restartPolicy Never or OnFailure."}};
  }
  if (finding.tone == Tone::kGood) finding = {Tone::kBusy, "Running", "It is running."};
  return {kPending, std::move(finding)};
}

size_t FurthestBehind(std::span<const Progress> all) {
  const auto rank = [](const Progress& progress) {
    using enum Progress::State;
    if (progress.state == kHopeless) return 0;
    if (progress.state != kReached) return progress.finding.tone == Tone::kBad ? 1 : 2;
    return progress.exit_code != 0 ? 3 : 4;
  };
  return std::ranges::min_element(all, {}, rank) - all.begin();
}

bool HasArrived(const Facts& facts) {
  if (!facts.release || !facts.release->running) return true;
  const Pod& given = *facts.release->running;
  // A manifest that sets its own UID keeps it across edits.
  return facts.view && facts.view->wanted && facts.view->pod->uid == given.uid &&
         facts.view->pod->manifest_hash == given.manifest_hash;
}

std::string_view Name(Progress::State state) {
  constexpr std::array<std::string_view, 4> kNames{"pending", "absent", "hopeless", "reached"};
  return kNames[static_cast<size_t>(state)];
}

}  // namespace podloop::debug
