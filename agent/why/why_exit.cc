// Why one run of a container has ended.

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "agent/why/parts.h"
#include "api/restart_policy.h"
#include "base/text.h"
#include "base/words.h"

namespace podloop::debug {
namespace {

std::string_view ExitMeaning(int code) {
  switch (code) {
    case 126: return ", as a shell does for a command that cannot be run";
    case 127: return ", as a shell does for a command that is not found";
    case 128 + 6: return " (SIGABRT)";
    case 128 + 9: return " (SIGKILL)";
    case 128 + 11: return " (SIGSEGV)";
    case 128 + 15: return " (SIGTERM)";
    default: return "";
  }
}

// The newest word of a failure of that probe during this run of the container.
const Event* FindProbeFailure(const Facts& facts, const Container& container, const Terminated& run, ProbeKind kind) {
  for (const TimelineEntry& entry : std::views::reverse(facts.timeline)) {
    // A status has whole seconds, and a folded entry stands for every repeat.
    if (entry.at >= run.started_at && entry.first_at <= run.finished_at + 1s && entry.event.failed_probe == kind &&
        entry.event.container == container.name) {
      return &entry.event;
    }
  }
  return nullptr;
}

Finding ExplainOwnExit(const Facts& facts, const Container& container, const Terminated& exit, ExitKind kind) {
  const std::string subject = CapitalSubject(container);
  switch (kind) {
    case ExitKind::kOomKilled: {
      const Quantity limit = AmountOf(container.resources.limits, "memory");
      return {Tone::kBad, "OOMKilled",
              fmt::format("{} exited {}, OOMKilled {}.", subject, exit.exit_code,
                          limit > Quantity() ? "at its " + limit.String() + " memory limit"
                                             : "with no limit of its own: the pod or the machine ran out of memory")};
    }
    case ExitKind::kStartFailed:
    case ExitKind::kNeverBegan: return {Tone::kBad, "StartError", subject + " could not be started by the runtime."};
    case ExitKind::kCalledOff:
      return {Tone::kBad, "StartError",
              subject + " could not be started: its start was cut off before its process began."};
    case ExitKind::kCodeLost: {
      Finding finding{Tone::kBad,
                      "ExitCodeLost",
                      subject + " has ended, but the runtime lost its exit code.",
                      {fmt::format("the {} in its status is the runtime's mark for that", exit.exit_code)}};
      if (PolicyOf(facts.view->pod->spec, container) == RestartPolicy::kOnFailure) {
        finding.evidence.emplace_back("it may have done its work, so it counts as failed rather than run twice");
      }
      return finding;
    }
    case ExitKind::kOrdinary: break;
  }
  return {Tone::kBad, "Exited", fmt::format("{} exited {}{}.", subject, exit.exit_code, ExitMeaning(exit.exit_code))};
}

Finding ExplainKill(const Facts& facts, const Container& container, const Terminated& exit, StopCause cause) {
  const std::string subject = CapitalSubject(container);
  Finding finding{Tone::kBad, cause == StopCause::kPostStart ? "PostStartHookError" : "Killed",
                  fmt::format("{} was stopped, because {}.", subject, StopWords(cause))};
  if (cause == StopCause::kLiveness || cause == StopCause::kStartup) {
    const ProbeKind kind = cause == StopCause::kLiveness ? ProbeKind::kLiveness : ProbeKind::kStartup;
    finding.reason = fmt::format("{}ProbeFailed", Name(kind));
    if (const auto& probe = ProbeOf(container, kind)) {
      finding.cause = fmt::format("{} was killed, because its {} probe, {}, failed {}.", subject, Lower(Name(kind)),
                                  ProbeAction(*probe, facts.for_root), words::Times(probe->failure_threshold));
    }
    if (const Event* failure = FindProbeFailure(facts, container, exit, kind))
      finding.evidence.push_back(failure->message);
  }
  if (cause == StopCause::kEvicted) {
    finding.reason = Name(Reason::kEvicted);
    const auto newest_first = std::views::reverse(facts.timeline);
    const auto told = std::ranges::find_if(
        newest_first, [&](const TimelineEntry& entry) { return entry.event.reason == finding.reason; });
    if (told != newest_first.end()) finding.evidence.emplace_back(Trim(told->event.message));
  }
  if (exit.exit_code != 0) {
    finding.evidence.push_back(fmt::format("it exited {}{}", exit.exit_code, ExitMeaning(exit.exit_code)));
  } else if (PolicyOf(facts.view->pod->spec, container) != RestartPolicy::kAlways) {
    finding.evidence.emplace_back("it exited 0, but work that podloop cut short counts as failed");
  }
  return finding;
}

}  // namespace

Finding ExplainExit(const Facts& facts, const Container& container, const Terminated& exit) {
  const Instance* instance = FindInstance(*facts.view, exit.container_id);
  Finding finding =
      instance != nullptr && instance->notes.stop
          ? ExplainKill(facts, container, exit, instance->notes.stop->cause)
          : ExplainOwnExit(facts, container, exit, instance != nullptr ? instance->exit_kind : ExitKind::kOrdinary);
  if (!exit.message.empty()) finding.evidence.push_back(words::Shorten(Trim(exit.message), 600));
  if (exit.started_at != WallTime() && exit.finished_at != WallTime()) {
    const Duration ran = exit.finished_at - exit.started_at;
    finding.evidence.push_back(fmt::format("it ended at {}, after {}", words::Clock(exit.finished_at, facts.node.wall),
                                           ran < 1s ? "less than a second" : words::Roughly(ran)));
  }
  if (const auto said = facts.last_words.find(container.name); said != facts.last_words.end())
    finding.output = said->second;
  return finding;
}

const Instance* FindInstance(const PodView& view, std::string_view container_id) {
  if (view.observed == nullptr || container_id.empty()) return nullptr;
  const auto found = std::ranges::find(view.observed->instances, BareId(container_id), &Instance::id);
  return found != view.observed->instances.end() ? &*found : nullptr;
}

const Terminated* ExitOfWork(const PodView& view, const Container& container) {
  if (container.role != ContainerRole::kInit && container.role != ContainerRole::kRegular) return nullptr;
  const ContainerStatus* status = view.status != nullptr ? view.status->FindContainer(container.name) : nullptr;
  const auto* exit = status != nullptr ? std::get_if<Terminated>(&status->state) : nullptr;
  // A container that never ran is given an exit all the same.
  return exit != nullptr && FindInstance(view, exit->container_id) != nullptr ? exit : nullptr;
}

bool EndedWell(const PodView& view, const Container& container, const Terminated& exit) {
  const Instance* instance = FindInstance(view, exit.container_id);
  if (instance == nullptr) return exit.exit_code == 0;
  return container.role == ContainerRole::kInit ? instance->Succeeded() : instance->ExitedWell();
}

std::string_view StopWords(StopCause cause) {
  switch (cause) {
    case StopCause::kLiveness: return "its liveness probe failed";
    case StopCause::kStartup: return "its startup probe failed";
    case StopCause::kPostStart: return "its postStart hook failed";
    case StopCause::kImageChanged: return "its image was changed";
    case StopCause::kUnknownState: return "the runtime did not know its state";
    case StopCause::kReplaced: return "a new run takes its place";
    case StopCause::kSandboxLost: return "its sandbox was lost";
    case StopCause::kShutdown: return "the machine was shutting down";
    case StopCause::kEvicted: return "its pod was evicted";
    case StopCause::kResized: return "its resizePolicy asks for a restart at a new size";
    case StopCause::kRestartAll: return "a restart rule has all of its pod's containers begin again";
    case StopCause::kPodEnds: return "its pod was deleted or ended";
  }
  return "";
}

}  // namespace podloop::debug
