// One step towards a pod that has stopped for good, and is removed if nobody wants it.

#include <algorithm>

#include "agent/core/pod_worker.h"
#include "base/log.h"

namespace podloop {

bool PodWorker::IsEnding() const {
  return over_ || refusal_ || memory_.verdict || memory_.removing || pod_->IsBeingDeleted();
}

void PodWorker::Remove() {
  if (std::exchange(memory_.removing, true)) return;
  context_.Record(*pod_, Event::Kind::kPlan, "RemovePod", "no source asks for it");
  Save();
  HurryEnd();
}

void PodWorker::Fail(Verdict verdict, std::optional<Seconds> grace) {
  if (!IsEnding()) {
    // Eviction records its own event, with the figures.
    if (verdict.reason != "Evicted") context_.Record(*pod_, Event::Kind::kWarning, verdict.reason, verdict.message);
    memory_.verdict = std::move(verdict);
  }
  if (grace) grace_override_ = std::min(*grace, grace_override_.value_or(*grace));
  HurryEnd();
}

void PodWorker::Pause(Seconds grace) {
  paused_ = true;
  grace_override_ = grace;
  HurryEnd();
}

// A grace period that has begun is cut short, never started over.
void PodWorker::HurryEnd() {
  obstacles_.RetryNow(context_.loop.Now());
  if (!stop_deadline_ || context_.loop.Now() + EndingGrace(nullptr) < *stop_deadline_) Interrupt();
  Sync();
}

Seconds PodWorker::EndingGrace(const Instance* instance) const {
  const bool spec_known = !pod_->spec.containers.empty();
  Seconds grace = pod_->deletion_grace.value_or(pod_->spec.termination_grace);
  if (!spec_known && instance != nullptr) grace = instance->grace.value_or(grace);
  return std::max(Seconds(1), std::min(grace, grace_override_.value_or(grace)));
}

Task<Result<PodWorker::Step>> PodWorker::End() {
  deadline_.Stop();
  for (const Container& container : pod_->spec.containers) obstacles_.Clear(container.name);
  SyncProbes();
  context_.probes.StopKillingProbes(pod_->uid);
  const bool live =
      std::ranges::any_of(observed_.instances, &Instance::MayRun) || !actions_.UnstoppedSandboxes().empty();
  if ((live || !stopped_) && MustLookFirst()) co_return Step::kAgain;
  if (live) co_return co_await StopEverything();
  stop_deadline_.reset();

  // A static pod that is removed keeps its phase: it was not seen to its end.
  ended_ |= IsEnding() && (!memory_.removing || !pod_->IsStatic());
  stopped_ = IsEnding();
  context_.probes.Remove(pod_->uid);
  Publish();
  Enter(memory_.removing ? PodStage::kRemoving : PodStage::kFinished);
  if (!stopped_ || obstacles_.Blocks(Obstacles::kWholePod, context_.loop.Now())) co_return Step::kDone;
  if (restart_ && !memory_.removing) co_return Step::kAgain;

  // A refused pod may yet be admitted, and then needs its volumes as they were.
  if (!released_ && !refusal_ && !memory_.removing) {
    // Without this on disk, a power cut could leave a pod that seems unfinished and has lost its volumes.
    co_await Flush();
    if (const Status released = co_await context_.host.Release(pod_->uid); !released)
      co_return Because("FailedSync", released.error());
    released_ = true;
    hooks_.on_progress(*this);
  }
  if (!memory_.removing) context_.status.SetFinished(pod_->uid, true);

  const bool evicted = memory_.verdict && memory_.verdict->reason == "Evicted";
  const bool removing = memory_.removing;
  const auto tidied = co_await Tidy(removing || evicted ? Everything(observed_) : FindGarbage(observed_));
  if (!tidied || *tidied == Step::kAgain || !removing) co_return tidied;

  // What cannot be removed safely is housekeeping's to report and to try again.
  if (const Status gone = co_await context_.host.Remove(pod_->uid); !gone) {
    log::Debug("pod {}: {}", pod_->FullName(), gone.error().message);
  }
  removed_ = true;
  co_return Step::kDone;
}

Task<Result<PodWorker::Step>> PodWorker::StopEverything() {
  // A pod that had ended before this agent began must not be shown alive for the length of a clean-up.
  if (stage_ != PodStage::kObserving || std::ranges::any_of(observed_.sandboxes, &ObservedSandbox::ready) ||
      std::ranges::any_of(observed_.instances, &Instance::MayRun)) {
    Publish();
    Enter(PodStage::kStopping);
  }
  if (obstacles_.Blocks(Obstacles::kWholePod, context_.loop.Now())) co_return Step::kDone;
  std::vector<StopRequest> requests;
  Seconds longest{0};
  for (const Instance& instance : observed_.instances) {
    if (!instance.MayRun()) continue;
    if (!IsEnding() && pod_->spec.restart_policy != RestartPolicy::kNever) memory_.Supersede(instance);
    requests.push_back({instance, EndingGrace(&instance), "Stopping container " + instance.name});
    longest = std::max(longest, requests.back().grace);
  }
  stop_deadline_ = context_.loop.Now() + longest;
  // Noted before the containers stop, so that it is on disk by the time that the sandbox's turn comes.
  const bool usable = !observed_.sandboxes.empty() && observed_.sandboxes.front().ready;
  if (usable &&
      std::exchange(memory_.condemned_sandbox, observed_.sandboxes.front().id) != observed_.sandboxes.front().id)
    Save();
  if (!requests.empty()) co_return co_await Stop(std::move(requests));
  if (usable) co_await Flush();
  co_return Acted(co_await actions_.StopSandboxes(actions_.UnstoppedSandboxes()));
}

Task<Result<PodWorker::Step>> PodWorker::Stop(std::vector<StopRequest> requests) {
  // The cause goes to disk first, or a crash here would leave an exit that seems the container's own.
  Publish();
  Save();
  if (!memory_.removing) co_await Flush();
  const auto stopped = co_await Interruptible(actions_.Stop(std::move(requests)));
  co_return Acted(stopped.value_or(Status()));
}

}  // namespace podloop
