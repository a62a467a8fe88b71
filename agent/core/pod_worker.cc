// The worker's loop, and how it sees its pod.

#include "agent/core/pod_worker.h"

#include <algorithm>

#include "base/text.h"

namespace podloop {
namespace {

constexpr size_t kFreeSteps = 16;

bool SameImages(const Pod& a, const Pod& b) {
  return std::ranges::all_of(a.spec.containers, [&](const Container& container) {
    const Container* other = b.FindContainer(container.name);
    return other != nullptr && other->image == container.image;
  });
}

// containerd gives up a start whose caller has gone, and reports that as an exit, although nothing has run.
bool WasCalledOff(const Instance& instance) {
  return instance.reason == "StartError" && instance.message.starts_with("failed to create containerd task") &&
         instance.message.find("context canceled") != std::string::npos;
}

}  // namespace

PodWorker::PodWorker(const WorkerContext& context, const Hooks& hooks, PodPtr pod, std::optional<PodRecord> record)
    : context_(context),
      hooks_(hooks),
      pod_(std::move(pod)),
      actions_(context, pod_, observed_),
      seen_at_(context.loop.Now()),
      bell_(context.loop),
      late_save_(context.loop, [this] { Save(); }),
      next_sync_(context.loop,
                 [this] {
                   volumes_stale_ = true;
                   hooks_.on_due(pod_->uid);
                 }),
      deadline_(context.loop, [this] {
        Fail({"DeadlineExceeded", "Pod was active on the node longer than the specified deadline"}, std::nullopt);
      }) {
  if (record) memory_ = std::move(record->memory);
  // If it is still unwanted, Remove() follows. If not, what was stopped for the removal must not pass for finished.
  if (std::exchange(memory_.removing, false) && pod_->IsStatic()) {
    restart_ = "it is wanted again, and its removal was cut short";
    restart_is_recalled_ = true;
  }
  const bool ended_at_server = pod_->api_status && IsTerminal(pod_->api_status->phase);
  if (record && !ended_at_server) {
    earlier_status_ = std::make_unique<const PodStatus>(std::move(record->status));
  } else if (pod_->api_status) {
    earlier_status_ = std::make_unique<const PodStatus>(*pod_->api_status);
  }
  unchecked_record_ = record && !ended_at_server;
  if (!earlier_status_) return;
  observed_ = RecallInstances(*earlier_status_, memory_);
  over_ = ended_ = IsTerminal(earlier_status_->phase);
  if (ended_ && !earlier_status_->reason.empty()) memory_.verdict = {earlier_status_->reason, earlier_status_->message};
}

void PodWorker::Begin(std::optional<Verdict> refusal) {
  if (refusal) {
    context_.Record(*pod_, Event::Kind::kWarning, refusal->reason, refusal->message);
    refusal->message.insert(0, "Pod was rejected: ");
  } else if (refusal_) {
    stopped_ = ended_ = false;
  }
  refusal_ = std::move(refusal);
  Sync();
  if (!has_begun()) tasks_.Spawn(Run());
}

void PodWorker::Sync() {
  dirty_ = true;
  bell_.Notify();
}

void PodWorker::Update(PodPtr pod) {
  const bool same_images = SameImages(*pod_, *pod);
  pod_ = std::move(pod);
  over_ |= pod_->api_status && IsTerminal(pod_->api_status->phase);
  volumes_stale_ = true;
  obstacles_.RetryNow(context_.loop.Now());
  if (IsEnding()) return HurryEnd();
  if (!same_images) Interrupt();
  Sync();
}

void PodWorker::Restart(std::string why) {
  restart_ = std::move(why);
  restart_is_recalled_ = false;
  obstacles_.RetryNow(context_.loop.Now());
  if (!IsEnding()) Interrupt();
  Sync();
}

void PodWorker::Interrupt() {
  ++interruptions_;
  Sync();
}

Task<> PodWorker::UntilInterrupted(uint64_t seen) {
  while (interruptions_ == seen) co_await bell_.Wait();
}

Task<> PodWorker::Run() {
  Loop& loop = context_.loop;
  co_await Sleep(loop, 0s);  // Whoever began this worker finishes first.
  while (!removed_) {
    while (!dirty_) co_await bell_.Wait();
    const TimePoint began = loop.Now();
    TimePoint last_step;
    Result<Step> step = Step::kAgain;
    for (size_t steps = 0; step && *step == Step::kAgain; ++steps) {
      // A runtime that agrees to everything and does nothing must not keep the worker spinning.
      if (steps > kFreeSteps + 4 * pod_->spec.containers.size()) co_await Sleep(loop, 1s);
      dirty_ = false;
      last_step = loop.Now();
      step = co_await TakeStep();
    }
    if (!step) {
      context_.pleg.MarkStale(pod_->uid);
      Report(Obstacles::kWholePod, step.error());
      if (stage_ != PodStage::kObserving) Publish();
    }
    actions_.Rest();
    context_.metrics.syncs.Observe(loop.Now() - began);
    const Duration period = context_.sync.sync_frequency;
    next_sync_.Start(period + loop.Jitter(period / 2));
    if (const auto retry = obstacles_.NextRetry(last_step)) next_sync_.StartNoLaterThan(*retry);
  }
  next_sync_.Stop();
  hooks_.on_progress(*this);
}

Task<Result<PodWorker::Step>> PodWorker::TakeStep() {
  interruptions_at_step_ = interruptions_;
  looked_ = context_.pleg.IsStale(pod_->uid);
  if (const Status observed = co_await Observe(); !observed) co_return observed.error();
  if (std::exchange(blind_, false)) obstacles_.Clear(Obstacles::kWholePod);
  if (paused_ && !context_.node.shutting_down) {
    paused_ = false;
    if (!IsEnding()) grace_override_.reset();
  }
  if (restart_ && !memory_.removing && (stopped_ || !IsEnding())) {
    if (MustLookFirst()) co_return Step::kAgain;
    ApplyRestart();
  }
  if (!IsEnding() && !paused_) {
    SyncProbes();
    const PodHealth health = context_.probes.HealthOf(pod_->uid);
    Plan plan = PlanPod({*pod_, observed_, health, memory_, context_.sync, context_.loop.Now(), failed_post_start_});
    if (!plan.finish) co_return co_await Converge(std::move(plan));
    if (MustLookFirst()) co_return Step::kAgain;
    over_ = true;
  }
  co_return co_await End();
}

bool PodWorker::MustLookFirst() {
  if (!looked_) context_.pleg.MarkStale(pod_->uid);
  return !looked_;
}

Task<Status> PodWorker::Observe() {
  if (looked_) {
    TrackedRuntime runtime = actions_.runtime();
    const Status seen = co_await context_.pleg.Observe(runtime, pod_->uid);
    blind_ |= !seen;
    if (!seen) co_return Error{"error determining status: " + seen.error().message, seen.error().code, "FailedSync"};
  }
  if (std::exchange(unchecked_record_, false)) DropOutdatedRecord();
  ObservedPod now = WithRemembered(context_.pleg.Known(pod_->uid), observed_);
  for (Instance& instance : now.instances) {
    const auto before = std::ranges::find(observed_.instances, instance.id, &Instance::id);
    const bool known = before != observed_.instances.end() && before->state == instance.state;
    if (known || instance.state != InstanceState::kExited) continue;
    if (!instance.remembered) {
      const std::string last_words = co_await context_.host.TerminationMessage(pod_, instance);
      instance.message += (instance.message.empty() || last_words.empty() ? "" : ": ") + last_words;
    }
    if (WasCalledOff(instance) && now.Newest(instance.name) == &instance && !ended_) memory_.Supersede(instance);
    context_.Record(*pod_, Event::Kind::kPleg, "ContainerDied",
                    fmt::format("exited with {} ({})", instance.exit_code, instance.reason), instance.name);
  }
  observed_ = std::move(now);
  const bool first_look = stage_ == PodStage::kObserving;
  memory_.NoteStates(observed_, context_.loop.Now(),
                     first_look ? std::optional(context_.loop.WallNow()) : std::nullopt);
  co_return {};
}

// A disk that was full or read-only leaves an old record behind, which must not be taken as a reason to stop anything.
void PodWorker::DropOutdatedRecord() {
  const RecordAge age = CompareRecord(observed_, context_.pleg.Known(pod_->uid));
  if (age == RecordAge::kCurrent) return;
  if (std::exchange(restart_is_recalled_, false)) restart_.reset();
  if (ended_ || age == RecordAge::kOfAnotherLife) {
    memory_ = {.condemned_sandbox = memory_.condemned_sandbox, .removing = memory_.removing};
    over_ = ended_ = false;
  }
  if (age != RecordAge::kOfAnotherLife) return;
  observed_ = {};
  earlier_status_.reset();
}

void PodWorker::SyncProbes() {
  std::vector<ProbeTarget> targets;
  for (const Container& container : pod_->spec.containers) {
    const Instance* instance = observed_.Newest(container.name);
    if (instance == nullptr || !context_.pleg.IsRunning(pod_->uid, instance->id)) continue;
    const ContainerStatus* earlier = earlier_status_ ? earlier_status_->FindContainer(container.name) : nullptr;
    const bool same = earlier != nullptr && BareId(earlier->container_id) == instance->id;
    targets.push_back({container.name, instance->id, memory_.Of(container.name).since, same && earlier->started,
                       same && earlier->ready});
  }
  context_.probes.Sync(pod_, targets, actions_.ProbeAddress());
}

void PodWorker::ApplyRestart() {
  context_.Record(*pod_, Event::Kind::kNormal, "Restarting", *restart_);
  for (const Container& container : pod_->spec.containers) {
    const Instance* instance = observed_.Newest(container.name);
    if (instance != nullptr && instance->state != InstanceState::kCreated) memory_.Supersede(*instance);
  }
  for (auto& [name, container] : memory_.containers) container.backoff = 0s;
  if (!observed_.sandboxes.empty()) memory_.replace_sandboxes_below = observed_.sandboxes.front().attempt + 1;
  memory_.verdict.reset();
  memory_.active_since = context_.loop.Now();
  grace_override_.reset();
  over_ = stopped_ = ended_ = released_ = false;
  obstacles_.ClearAll();
  context_.images.Forget(pod_->uid);
  SyncProbes();
  Publish();
  context_.status.SetFinished(pod_->uid, false);
  Save();
  restart_.reset();
  hooks_.on_progress(*this);
}

void PodWorker::ArmDeadline() {
  if (!memory_.active_since) {
    // Across a reboot only the wall clock can tell how long the pod has been here.
    const WallTime began = context_.status.Find(pod_->uid)->status.start_time;
    memory_.active_since = context_.loop.Now() - std::max<Duration>(WholeSeconds(context_.loop.WallNow()) - began, 0s);
  }
  if (pod_->spec.active_deadline) deadline_.StartAt(*memory_.active_since + *pod_->spec.active_deadline);
}

void PodWorker::Enter(PodStage stage) {
  if (std::exchange(stage_, stage) != stage) hooks_.on_progress(*this);
}

bool PodWorker::IsCurrent(const ContainerId& id) const {
  const auto instance = std::ranges::find(observed_.instances, id, &Instance::id);
  return instance != observed_.instances.end() && !memory_.IsSuperseded(*instance) &&
         context_.pleg.IsRunning(pod_->uid, id);
}

}  // namespace podloop
