// One step towards a pod that runs as its spec says.

#include <algorithm>

#include "agent/core/pod_worker.h"
#include "base/text.h"

namespace podloop {
namespace {

// After this many tries an instance that stays CREATED is given up and removed.
constexpr int kTriesToStart = 5;

std::string KillingMessage(const StopAction& stop, const Container* container, const std::string& name) {
  using enum StopAction::Cause;
  const char* noun =
      container != nullptr && container->role == ContainerRole::kSidecar ? "Init container" : "Container";
  const char* fault = stop.cause == kLiveness       ? "failed liveness probe"
                      : stop.cause == kStartup      ? "failed startup probe"
                      : stop.cause == kPostStart    ? "failed its postStart hook"
                      : stop.cause == kImageChanged ? "definition changed"
                      : stop.cause == kUnknownState ? "is in unknown state"
                                                    : nullptr;
  if (fault == nullptr) return "Stopping container " + name;
  return fmt::format("{} {} {}{}", noun, name, fault, stop.restart ? ", will be restarted" : "");
}

Seconds GraceFor(const StopAction& stop, const Pod& pod, const Container* container) {
  using enum StopAction::Cause;
  if (stop.cause != kLiveness && stop.cause != kStartup) return pod.spec.termination_grace;
  const Probe& probe = stop.cause == kLiveness ? *container->liveness : *container->startup;
  return probe.termination_grace.value_or(pod.spec.termination_grace);
}

}  // namespace

Task<Result<PodWorker::Step>> PodWorker::Converge(Plan plan) {
  const bool queued = hooks_.is_queued(*this);
  NoteWaits(plan);
  Publish();
  ArmDeadline();
  Enter(queued ? PodStage::kQueued : PodStage::kSyncing);
  if (queued || !pod_->unsupported.empty()) co_return Step::kDone;
  // A pod that waits for a volume must still lose a container that fails its probe.
  if (obstacles_.Blocks(Obstacles::kWholePod, context_.loop.Now()) &&
      (plan.stops.empty() || obstacles_.Find(Obstacles::kWholePod)->reason == "FailedKillPod")) {
    co_return Step::kDone;
  }

  const StartAction* start = NextStart(plan);
  const bool starts = plan.new_sandbox || start != nullptr;
  if ((starts || !plan.stops.empty() || !plan.stray_sandboxes.empty()) && MustLookFirst()) co_return Step::kAgain;
  if (!plan.stops.empty()) co_return co_await StopAsPlanned(std::move(plan.stops));
  if (!plan.stray_sandboxes.empty()) co_return Acted(co_await actions_.StopSandboxes(std::move(plan.stray_sandboxes)));

  if (starts || volumes_stale_) {
    volumes_stale_ = false;
    const auto prepared = co_await Interruptible(actions_.Prepare());
    volumes_stale_ |= !prepared || !*prepared;
    if (!prepared) co_return Step::kAgain;
    if (!*prepared) co_return prepared->error();
  }
  if (plan.new_sandbox) co_return co_await ReplaceSandbox(*plan.new_sandbox);
  if (start == nullptr) co_return co_await Tidy(FindGarbage(observed_));

  obstacles_.Clear(Obstacles::kWholePod);
  if (const Status started = co_await StartContainer(*start); !started) {
    ++StartsOf(start->container).failed[started.error().reason];
    Report(start->container, started.error());
  }
  co_return Step::kAgain;
}

Result<PodWorker::Step> PodWorker::Acted(const Status& outcome) {
  context_.pleg.MarkStale(pod_->uid);
  if (!outcome) return outcome.error();
  obstacles_.Clear(Obstacles::kWholePod);
  return Step::kAgain;
}

// A container's obstacle shows only while it is due to start.
void PodWorker::NoteWaits(const Plan& plan) {
  if (!pod_->unsupported.empty()) {
    const std::string fields = Join(pod_->unsupported, "; ");
    if (obstacles_.Wait(Obstacles::kWholePod, {"UnsupportedField", fields})) {
      context_.Record(*pod_, Event::Kind::kWarning, "UnsupportedField", fields);
    }
  }
  for (const Container& container : pod_->spec.containers) {
    const auto backoff = std::ranges::find(plan.backoffs, container.name, &BackOff::container);
    if (backoff == plan.backoffs.end()) {
      if (std::ranges::count(plan.starts, container.name, &StartAction::container) == 0)
        obstacles_.Clear(container.name);
      continue;
    }
    const std::string message = fmt::format("back-off {} restarting failed container={} pod={}",
                                            FormatDuration(backoff->delay), container.name, KubeletName(*pod_));
    if (obstacles_.Wait(container.name, {"CrashLoopBackOff", message, backoff->until})) {
      context_.Record(
          *pod_, Event::Kind::kWarning, "BackOff",
          fmt::format("Back-off restarting failed container {} in pod {}", container.name, KubeletName(*pod_)),
          container.name);
    }
  }
}

const StartAction* PodWorker::NextStart(const Plan& plan) const {
  // One that keeps failing must not shut out the ones after it.
  const StartAction* next = nullptr;
  for (const StartAction& start : plan.starts) {
    if (obstacles_.Blocks(start.container, context_.loop.Now())) continue;
    if (next == nullptr || obstacles_.failures(start.container) < obstacles_.failures(next->container)) next = &start;
  }
  return next;
}

Task<Result<PodWorker::Step>> PodWorker::StopAsPlanned(std::vector<StopAction> stops) {
  std::vector<StopRequest> requests;
  for (const StopAction& stop : stops) {
    const Instance& instance = *std::ranges::find(observed_.instances, stop.id, &Instance::id);
    const Container* container = pod_->FindContainer(instance.name);
    if (stop.restart) memory_.Supersede(instance);
    requests.push_back({instance, GraceFor(stop, *pod_, container), KillingMessage(stop, container, instance.name)});
  }
  co_return co_await Stop(std::move(requests));
}

Task<Result<PodWorker::Step>> PodWorker::ReplaceSandbox(int attempt) {
  if (std::vector<SandboxId> old = actions_.UnstoppedSandboxes(); !old.empty()) {
    context_.Record(*pod_, Event::Kind::kNormal, "SandboxChanged",
                    "Pod sandbox changed, it will be killed and re-created.");
    co_return Acted(co_await actions_.StopSandboxes(std::move(old)));
  }
  // Or sandboxes that die at once would pile up.
  if (Garbage garbage = FindGarbage(observed_); garbage.sandboxes.size() > 1)
    co_return co_await Tidy(std::move(garbage));
  const cri::RuntimeStatus& runtime = context_.monitor.health().status;
  if (!pod_->spec.host_network && !runtime.network_ready) {
    co_return Error{"network is not ready: " + runtime.network_problem, Code::kFailed, "NetworkNotReady"};
  }
  // Sandboxes that die as soon as they are made must not be made in a tight loop.
  if (const TimePoint allowed = last_sandbox_at_ + 1s; context_.loop.Now() < allowed) {
    co_await Interruptible(Sleep(context_.loop, allowed - context_.loop.Now()));
    co_return Step::kAgain;
  }
  context_.Record(*pod_, Event::Kind::kPlan, "NewSandbox",
                  observed_.sandboxes.empty() ? "it has none" : "the last one has stopped");
  const Status started = co_await actions_.StartSandbox(attempt);
  if (started && attempt > 0) last_sandbox_at_ = context_.loop.Now();
  co_return Acted(started);
}

WorkerMetrics::Starts& PodWorker::StartsOf(const std::string& container) const {
  const ContainerRole role = pod_->FindContainer(container)->role;
  return context_.metrics.containers[role == ContainerRole::kSidecar ? ContainerRole::kInit : role];
}

Task<Status> PodWorker::StartContainer(StartAction start) {
  const std::string& name = start.container;
  ++StartsOf(name).tried;
  ContainerId id = start.created;
  if (!id.empty() && (!start.reuse || obstacles_.failures(name) % kTriesToStart == kTriesToStart - 1)) {
    context_.Record(*pod_, Event::Kind::kPlan, "RemoveUnstarted", "an instance was created and never started", name);
    const Instance unstarted = *observed_.Newest(name);
    if (start.reuse) {
      memory_.containers[name].condemned = id;
      Save();
      co_await Flush();
    }
    context_.pleg.MarkStale(pod_->uid);
    const Status removed = co_await actions_.Remove({.instances = {unstarted}});
    // A refusal mostly means that it is starting after all, and then to ask again could kill it.
    if (removed.Is(Code::kFailed)) {
      memory_.containers[name].condemned = ContainerId();
      Save();
    }
    co_return removed;
  }
  if (id.empty()) {
    const auto image = co_await Interruptible(actions_.EnsureImage(name));
    if (!image || interruptions_ != interruptions_at_step_) co_return {};
    if (!*image) co_return image->error();
    const Instance* last = observed_.Newest(name);
    context_.Record(*pod_, Event::Kind::kPlan, "StartContainer",
                    last == nullptr || last->state != InstanceState::kExited ? "it has not run yet"
                    : memory_.IsSuperseded(*last)
                        ? "it was stopped to be replaced"
                        : fmt::format("it exited with {} and is to run again", last->exit_code),
                    name);
    const auto created = co_await actions_.Create(start, **image);
    context_.pleg.MarkStale(pod_->uid);
    if (!created) co_return created.error();
    id = *created;
    if (start.next_backoff > 0s) {
      memory_.containers[name].backoff = start.next_backoff;
      memory_.containers[name].restarted_at = context_.loop.Now();
    }
  }
  const Status started = co_await actions_.Start(name, id);
  context_.pleg.MarkStale(pod_->uid);
  if (!started) co_return started;
  obstacles_.Clear(name);
  if (!pod_->FindContainer(name)->post_start) co_return {};

  const auto hook = co_await Interruptible(actions_.RunPostStart(name, id));
  if (!hook || *hook) co_return {};
  failed_post_start_ = id;
  co_return hook->error();
}

Task<Result<PodWorker::Step>> PodWorker::Tidy(Garbage garbage) {
  co_await actions_.KeepFiles();
  if (!garbage.instances.empty() || !garbage.sandboxes.empty())
    co_return Acted(co_await actions_.Remove(std::move(garbage)));
  if (obstacles_.Find(Obstacles::kWholePod) != nullptr) {
    obstacles_.Clear(Obstacles::kWholePod);
    Publish();
  }
  co_return Step::kDone;
}

}  // namespace podloop
