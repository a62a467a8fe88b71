#include "agent/releases/gate.h"

#include <fmt/format.h>

#include "agent/releases/data_use.h"
#include "base/log.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr Duration kRecheckPeriod = 2s;
constexpr Duration kHoldTime = 10s;

Cause ObstacleOf(const Error& error) { return {error.reason, error.message}; }

}  // namespace

Status CheckUidIsFree(const PodDirectory& pods, const Pod& pod) {
  const std::optional<PodView> holder = pods.Find(pod.uid);
  if (!holder || (holder->pod->FullName() == pod.FullName() && holder->pod->source == pod.source)) return {};
  return Error{"metadata.uid is still in use by " + holder->pod->FullName(), Code::kAlreadyExists, Reason::kUidInUse};
}

Gate::Gate(ReleaseParts& parts, PodPtr pod, std::function<void()> on_change)
    : parts_(parts), pod_(std::move(pod)), on_change_(std::move(on_change)), poked_(parts.loop) {
  tasks_.Spawn(Run(0s));
}

Gate::~Gate() {
  tasks_.Cancel();
  parts_.host.forget_pulls(pod_->uid);
}

bool Gate::IsBlocked() const { return obstacle_ && obstacle_->reason != Reason::kRuntimeUnavailable; }

void Gate::Hold(Cause obstacle) {
  open_ = false;
  Show(std::move(obstacle));
  tasks_.Spawn(Run(kHoldTime));
}

Task<> Gate::Run(Duration delay) {
  if (delay > 0s) co_await poked_.WaitFor(delay);
  while (true) {
    const std::optional<Cause> obstacle = co_await Check();
    if (!obstacle) break;
    Show(*obstacle);
    co_await poked_.WaitFor(kRecheckPeriod);
  }
  open_ = true;
  on_change_();
}

Task<std::optional<Cause>> Gate::Check() {
  if (auto refusal = CheckAdmission()) co_return refusal;
  for (const Container& container : pod_->spec.containers) {
    if (Status present = co_await CheckImage(container.name); !present) co_return ObstacleOf(present.error());
  }
  Timer slow(parts_.loop, [this] { Show({Reason::kFailedMount, "one of its host paths does not answer"}); });
  slow.Start(kRecheckPeriod);
  if (const Status found = co_await parts_.host.check_host_paths(pod_); !found) {
    co_return ObstacleOf(WithReason(found.error(), Reason::kFailedMount));
  }
  if (Status found = co_await CheckData(parts_.references, pod_); !found) co_return ObstacleOf(found.error());
  // A pull can take long enough for the answer to change.
  co_return CheckAdmission();
}

std::optional<Cause> Gate::CheckAdmission() const {
  if (!pod_->unsupported.empty()) return Cause{Reason::kUnsupportedField, Join(pod_->unsupported, "; ")};
  if (auto refusal = parts_.pods.WouldRefuse(*pod_)) return refusal;
  if (const Status free = CheckUidIsFree(parts_.pods, *pod_); !free) return ObstacleOf(free.error());
  return std::nullopt;
}

Task<Status> Gate::CheckImage(std::string container) {
  const Container& spec = *pod_->FindContainer(container);
  const auto local = co_await parts_.host.image_id(spec.image);
  if (local.Is(Code::kUnavailable) || local.Is(Code::kTimeout)) {
    co_return Error{local.error().message, local.error().code, Reason::kRuntimeUnavailable};
  }
  // With Always, a local copy is of no use to the new pod unless the registry answers too.
  const bool always = spec.pull_policy == PullPolicy::kAlways;
  if (local && (!always || pulled_.contains(container))) co_return {};
  // In back-off the answer comes at once, and the last error stays on show.
  Timer slow(parts_.loop, [&] { Show({Reason::kPulling, fmt::format("pulling image \"{}\"", spec.image)}); });
  slow.Start(kRecheckPeriod / 2);
  Task<Status> pull = parts_.host.ensure_image(pod_, container);
  const Status pulled =
      always ? co_await pull
             : (co_await Unless(parts_.loop, AwaitImport(spec.image), std::move(pull))).value_or(Status());
  if (pulled) pulled_.insert(container);
  co_return pulled;
}

// A pull from a registry that is out of reach can hang for minutes.
Task<> Gate::AwaitImport(std::string image) {
  while (true) {
    co_await Sleep(parts_.loop, kRecheckPeriod);
    if (co_await parts_.host.image_id(image)) co_return;
  }
}

void Gate::Show(Cause obstacle) {
  if (obstacle_ == obstacle) return;
  parts_.recorder.Send(pod_.get(), {Event::Kind::kManifest, "ReleaseWaiting", "the edit waits: " + obstacle.message});
  if (!obstacle_) log::Info("the edit of pod {} waits: {}", pod_->FullName(), obstacle.message);
  obstacle_ = std::move(obstacle);
  on_change_();
}

}  // namespace podloop
