// Why one container is not ready: its restarts, its image and its probes.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <limits>

#include "agent/why/parts.h"
#include "api/restart_policy.h"
#include "base/net/url.h"
#include "base/text.h"
#include "base/words.h"

namespace podloop::debug {
namespace {

struct WaitWords {
  Reason reason;
  std::string_view cause;  // Follows the container's name.
  std::string_view advice;
};
constexpr std::string_view kPullAdvice =
    "Check the name, the registry and its credentials, or import the image: it is noticed within seconds.";
constexpr auto kWaits = std::to_array<WaitWords>({
    {Reason::kErrImagePull, "cannot pull its image", kPullAdvice},
    {Reason::kImagePullBackOff, "cannot pull its image", kPullAdvice},
    {Reason::kRegistryUnavailable, "cannot reach the registry of its image", kPullAdvice},
    {Reason::kSignatureValidationFailed, "has an image whose signature is refused", ""},
    {Reason::kErrImageNeverPull, "has no image: it is not on this machine, and imagePullPolicy is Never",
     "It starts within seconds of an import, such as `ctr -n k8s.io images import FILE`."},
    {Reason::kInvalidImageName, "has an image name that is not valid", "Mend the name in its manifest."},
    {Reason::kImageInspectError, "has an image that the runtime cannot read", ""},
    {Reason::kCreateContainerConfigError, "cannot be set up as its manifest asks",
     "It starts once what it refers to is there, or its manifest is mended."},
    {Reason::kFailedMount, "cannot mount one of its volumes", "It starts once what the volume needs is there."},
    {Reason::kFailedAllocateDevices, "waits for its device plugin",
     "It starts once the plugin has prepared its devices."},
    {Reason::kDeviceNotFound, "needs a device that is absent", "It starts once the device is there."},
    {Reason::kCreateContainerError, "could not be created by the runtime", ""},
    {Reason::kRunContainerError, "could not be started by the runtime", "Check its command and its mounts."},
    {Reason::kPostStartHookError, "was stopped, because its postStart hook failed", ""},
});

std::string PortText(const PortRef& port) {
  const int* number = std::get_if<int>(&port);
  return number != nullptr ? std::to_string(*number) : std::get<std::string>(port);
}

const ProbeReport* FindProbe(const Facts& facts, const Container& container, ProbeKind kind) {
  const auto found = std::ranges::find_if(
      facts.probes, [&](const ProbeReport& probe) { return probe.container == container.name && probe.kind == kind; });
  return found != facts.probes.end() && ProbeOf(container, kind) ? &*found : nullptr;
}

// "returned 503", for "has ... seven times".
std::string FaultWords(const ProbeOutcome& outcome) {
  if (outcome.kind == ProbeOutcome::Kind::kError) return "been impossible to run";
  if (outcome.kind == ProbeOutcome::Kind::kUnanswered) return "got no answer from the runtime";
  switch (outcome.fault.kind) {
    case ProbeFault::Kind::kHttpStatus: return fmt::format("returned {}", outcome.fault.http_status);
    case ProbeFault::Kind::kRefused: return "found the port closed";
    case ProbeFault::Kind::kTimedOut: return "timed out";
    case ProbeFault::Kind::kOther: break;
  }
  return "failed";
}

std::optional<StopCause> StopCauseOf(const Instance* instance) {
  return instance != nullptr && instance->notes.stop ? std::optional(instance->notes.stop->cause) : std::nullopt;
}

std::string ProbeSubject(const Facts& facts, const Container& container, ProbeKind kind) {
  return fmt::format("The {} probe of {}, {},", Lower(Name(kind)), Subject(container),
                     ProbeAction(*ProbeOf(container, kind), facts.for_root));
}

Finding ExplainProbe(const Facts& facts, const Container& container, const ProbeReport& report) {
  const Probe& probe = *ProbeOf(container, report.kind);
  const std::string subject = ProbeSubject(facts, container, report.kind);
  const std::string name(Name(report.kind));
  Finding finding{Tone::kBusy, name + "ProbePending"};
  if (report.next_run) finding.next = fmt::format("The probe runs {}. ", When(facts, *report.next_run));
  if (report.bad_runs > 0) {
    finding.reason = name + "ProbeFailing";
    // A failure that is too early to count, or within a start-up allowance, is how most programs start.
    if (report.kind != ProbeKind::kStartup && facts.node.wall - report.bad_since >= probe.period)
      finding.tone = Tone::kBad;
    finding.cause = fmt::format(
        "{} has {} {} since {}.", subject, FaultWords(report.last_bad),
        report.bad_runs < 10 ? words::Times(report.bad_runs) : fmt::format("on all {} tries", report.bad_runs),
        words::Clock(report.bad_since, facts.node.wall));
    finding.evidence.push_back(words::Shorten(Trim(report.last_bad.message), 400));
    const bool has_body = std::holds_alternative<HttpGetAction>(probe.handler) && !report.last_bad.detail.empty();
    finding.evidence.push_back((has_body ? "the body begins: " : "") + report.last_bad.detail);
  } else if (report.recent.empty()) {
    finding.cause = subject + " has not run yet.";
    if (probe.initial_delay > 0s)
      finding.evidence.push_back(fmt::format("initialDelaySeconds is {}", probe.initial_delay.count()));
  } else {
    finding.cause = subject + " passes, but not yet often enough.";
  }
  if (report.kind == ProbeKind::kReadiness) {
    finding.next +=
        fmt::format("The container is ready once it passes{}; failing it never causes a restart.",
                    probe.success_threshold > 1 ? " " + words::Times(probe.success_threshold) + " in a row" : "");
  } else if (report.health == Health::kFailing) {
    finding.tone = Tone::kBad;
    finding.next = "The container is being stopped for that. Its restartPolicy decides whether it starts again.";
  } else if (report.bad_runs > 0 && report.last_bad.blame == ProbeBlame::kProbe) {
    finding.next += "The container is not killed for that, but it is not ready while the probe cannot be run.";
  } else if (probe.failure_threshold == std::numeric_limits<int>::max()) {
    finding.next += "The container is not ready until it passes, and is never killed for it.";
  } else {
    finding.next += fmt::format("The container is killed if it fails {} more.",
                                words::Times(std::max(1, probe.failure_threshold - report.counted_failures)));
  }
  return finding;
}

std::optional<Finding> ExplainRunning(const Facts& facts, const Container& container, const ContainerStatus& status,
                                      const Running& running) {
  const std::string subject = CapitalSubject(container);
  if (container.role == ContainerRole::kInit) {
    return Finding{
        Tone::kBusy,
        "InitRunning",
        fmt::format("{} is still running, after {}.", subject, words::Roughly(facts.node.wall - running.started_at)),
        {},
        fmt::format("`{}` shows what it does.", Command(facts, "logs", "-c " + container.name))};
  }
  if (status.ready) return std::nullopt;
  const Instance* instance = FindInstance(*facts.view, status.container_id);
  if (instance != nullptr && instance->process_gone) {
    return Finding{Tone::kBusy, "Exiting", subject + " has just ended.", {}, "The runtime says how in a moment."};
  }
  const ProbeReport* liveness = FindProbe(facts, container, ProbeKind::kLiveness);
  if (liveness != nullptr && (liveness->health == Health::kFailing || liveness->unrunnable))
    return ExplainProbe(facts, container, *liveness);
  if (const auto cause = StopCauseOf(instance)) {
    return Finding{Tone::kBusy, "Stopping",
                   fmt::format("{} is being stopped, because {}.", subject, StopWords(*cause))};
  }
  if (instance != nullptr && container.post_start && !instance->notes.post_start_passed) {
    return Finding{Tone::kBusy,
                   "PostStartPending",
                   subject + " runs, but its postStart hook has not passed yet.",
                   {"it started " + words::Roughly(facts.node.wall - running.started_at) + " ago"},
                   "Its probes begin once the hook has passed. If the hook fails, the container is stopped."};
  }
  const ProbeReport* report = FindProbe(facts, container, status.started ? ProbeKind::kReadiness : ProbeKind::kStartup);
  if (report == nullptr || report->health == Health::kPassing) {
    Finding finding{Tone::kBusy, "Starting", subject + " is not ready yet."};
    if (!facts.view->activity.empty()) finding.evidence.push_back("under way: " + facts.view->activity);
    return finding;
  }
  Finding finding = ExplainProbe(facts, container, *report);
  if (status.last_state) {
    // A probe that keeps killing the container is found freshly started most of the time.
    const Finding before = ExplainExit(facts, container, *status.last_state);
    finding.evidence.push_back(
        fmt::format("it has restarted {}. Last time: {}", words::Times(status.restart_count), before.cause));
    const auto cause = StopCauseOf(FindInstance(*facts.view, status.last_state->container_id));
    if (cause == StopCause::kLiveness || cause == StopCause::kStartup) finding.tone = Tone::kBad;
  }
  return finding;
}

Finding ExplainRestart(const Facts& facts, const Container& container, const ContainerStatus& status,
                       const Terminated& exit, const Obstacle* obstacle) {
  Finding finding = ExplainExit(facts, container, exit);
  if (status.restart_count > 0) finding.evidence.push_back("it has restarted " + words::Times(status.restart_count));
  if (const Instance* instance = FindInstance(*facts.view, exit.container_id);
      instance != nullptr && instance->Succeeded()) {
    finding.evidence.emplace_back(
        "it is restarted even after exit code 0; a job needs restartPolicy OnFailure or Never");
  }
  finding.next = "It starts again in a moment.";
  if (obstacle != nullptr && obstacle->retry_at) {
    finding.next = fmt::format("It starts again {}. `{}` skips the wait.", When(facts, *obstacle->retry_at),
                               Command(facts, "restart"));
  }
  return finding;
}

Finding ExplainCreation(const Facts& facts) {
  for (const CallInFlight& call : facts.calls) {
    if (call.operation != Operation::kPullImage) continue;
    return {Tone::kBusy,
            "Pulling",
            fmt::format("The image {} is being pulled.", call.target),
            {"the pull began " + words::Roughly(facts.node.now - call.since) + " ago"},
            "The pod goes on once it is here."};
  }
  if (!facts.provider_waits.empty()) {
    return {Tone::kBusy, "Pulling", "It waits for a login to its image's registry.", facts.provider_waits,
            "A credential provider that takes over a minute is ended, and run again at the next pull."};
  }
  const std::string& activity = facts.view->activity;
  return {Tone::kBusy, "Starting", activity.empty() ? "It is starting." : fmt::format("It is starting: {}.", activity)};
}

Finding ExplainWaiting(const Facts& facts, const Container& container, const Obstacle& obstacle) {
  const auto* known = std::ranges::find(kWaits, obstacle.reason, &WaitWords::reason);
  const WaitWords wording = known != kWaits.end() ? *known : WaitWords{{}, "cannot start", ""};
  Finding finding{Tone::kBad, std::string(Name(obstacle.reason)),
                  fmt::format("{} {}.", CapitalSubject(container), wording.cause)};
  if (!obstacle.message.empty()) finding.evidence.push_back(obstacle.message);
  finding.evidence.insert(finding.evidence.end(), facts.provider_waits.begin(), facts.provider_waits.end());
  if (obstacle.retry_at) finding.next = fmt::format("podloop tries again {}. ", When(facts, *obstacle.retry_at));
  finding.next += wording.advice;
  return finding;
}

bool RunsAgain(const PodView& view, const Container& container, const Terminated& exit) {
  if (container.role == ContainerRole::kSidecar) return true;
  const Instance* instance = FindInstance(view, exit.container_id);
  if (instance != nullptr && RuleFor(container, *instance))
    return container.role != ContainerRole::kInit || !instance->Succeeded();
  const RestartPolicy policy = PolicyOf(view.pod->spec, container);
  // A stopped instance that is to be replaced is shown as waiting, so this one is not.
  if (policy == RestartPolicy::kNever || StopCauseOf(instance)) return false;
  if (policy == RestartPolicy::kOnFailure && instance != nullptr && instance->exit_kind == ExitKind::kCodeLost)
    return false;
  return !EndedWell(view, container, exit) ||
         (policy == RestartPolicy::kAlways && container.role == ContainerRole::kRegular);
}

bool IsCrash(const PodView& view, const Terminated& exit) {
  using enum StopCause;
  const Instance* instance = FindInstance(view, exit.container_id);
  if (const auto cause = StopCauseOf(instance)) {
    return cause != kImageChanged && cause != kResized && cause != kRestartAll && cause != kReplaced &&
           cause != kShutdown && cause != kPodEnds;
  }
  return instance != nullptr ? !instance->Succeeded() : exit.exit_code != 0;
}

}  // namespace

std::optional<Finding> ExplainContainer(const Facts& facts, const Container& container, const ContainerStatus& status) {
  if (const auto* running = std::get_if<Running>(&status.state))
    return ExplainRunning(facts, container, status, *running);
  const auto found = facts.view->container_obstacles.find(container.name);
  const Obstacle* obstacle = found != facts.view->container_obstacles.end() ? &found->second : nullptr;
  if (const auto* exit = std::get_if<Terminated>(&status.state)) {
    if (RunsAgain(*facts.view, container, *exit)) return ExplainRestart(facts, container, status, *exit, obstacle);
    const bool well = EndedWell(*facts.view, container, *exit);
    if (well && container.role == ContainerRole::kInit) return std::nullopt;
    Finding finding = ExplainExit(facts, container, *exit);
    if (well) finding.tone = Tone::kBusy;
    finding.next = "It is not restarted, so the pod is not ready again. It finishes when its other containers do.";
    return finding;
  }
  if (obstacle == nullptr || obstacle->reason == Reason::kNone) return ExplainCreation(facts);
  if (obstacle->reason == Reason::kCrashLoopBackOff && status.last_state) {
    return ExplainRestart(facts, container, status, *status.last_state, obstacle);
  }
  return ExplainWaiting(facts, container, *obstacle);
}

std::optional<Finding> ExplainLiveness(const Facts& facts, const Container& container) {
  const ProbeReport* report = FindProbe(facts, container, ProbeKind::kLiveness);
  if (report == nullptr || report->bad_runs == 0) return std::nullopt;
  return ExplainProbe(facts, container, *report);
}

std::optional<Finding> ExplainRecentCrash(const Facts& facts, const Container& container) {
  constexpr Duration kRecent = 10min;
  const ContainerStatus* status =
      facts.view->status != nullptr ? facts.view->status->FindContainer(container.name) : nullptr;
  if (status == nullptr || !status->ready || !status->last_state || container.role == ContainerRole::kInit)
    return std::nullopt;
  const Terminated& exit = *status->last_state;
  if (!IsCrash(*facts.view, exit) || facts.node.wall - exit.finished_at > kRecent) return std::nullopt;
  Finding finding = ExplainExit(facts, container, exit);
  finding.tone = Tone::kBusy;
  finding.reason = "RecentCrash";
  finding.cause = "Before this run: " + finding.cause;
  return finding;
}

std::string Subject(const Container& container) {
  constexpr std::array<std::string_view, 4> kRoles{"init container", "sidecar", "container", "ephemeral container"};
  return fmt::format("{} {}", kRoles[static_cast<size_t>(container.role)], container.name);
}

std::string CapitalSubject(const Container& container) {
  std::string text = Subject(container);
  text[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(text[0])));
  return text;
}

std::string ProbeAction(const Probe& probe, bool for_root) {
  if (const auto* http = std::get_if<HttpGetAction>(&probe.handler)) {
    const std::string target = ParseProbePath(http->path).target;
    return fmt::format("GET {} on port {}", target.substr(0, for_root ? 80 : target.find('?')), PortText(http->port));
  }
  if (const auto* tcp = std::get_if<TcpSocketAction>(&probe.handler)) return "TCP port " + PortText(tcp->port);
  if (const auto* grpc = std::get_if<GrpcAction>(&probe.handler)) return fmt::format("gRPC port {}", grpc->port);
  const auto* exec = std::get_if<ExecAction>(&probe.handler);
  // A command line may hold a password.
  return exec != nullptr && for_root ? fmt::format("`{}`", words::Shorten(Join(exec->command, " "), 60)) : "a command";
}

}  // namespace podloop::debug
