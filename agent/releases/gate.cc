#include "agent/releases/gate.h"

#include "agent/releases/data_use.h"
#include "base/log.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr Duration kRecheckPeriod = 2s;

Cause ObstacleOf(const Error& error) { return {error.reason, error.message}; }

}  // namespace

Gate::Gate(ReleaseParts& parts, RoomQueue& room, PodEdit edit, Hooks hooks)
    : parts_(parts),
      room_(room),
      replaced_(std::move(edit.from)),
      pod_(std::move(edit.to)),
      hooks_(std::move(hooks)),
      images_(parts.loop, parts.host, [this](Cause slow) { Show(std::move(slow)); }),
      poked_(parts.loop) {
  tasks_.Spawn(Run());
}

Gate::~Gate() {
  tasks_.Cancel();
  parts_.host.forget_pulls(pod_->uid);
}

bool Gate::IsBlocked() const { return obstacle_ && obstacle_->reason != Reason::kRuntimeUnavailable; }

// While it waits for room, it makes sure that all else stays in place.
Task<> Gate::Run() {
  while (true) {
    if (const std::optional<Cause> obstacle = co_await Check()) {
      ticket_.reset();
      Show(*obstacle);
    } else if (!ticket_) {
      ticket_ = std::make_unique<RoomQueue::Ticket>(room_, PodEdit{replaced_, pod_}, [this] { OnAnswer(); });
    }
    co_await poked_.WaitFor(kRecheckPeriod);
  }
}

void Gate::OnAnswer() {
  if (const std::optional<Cause>& refusal = ticket_->refusal()) return Show(*refusal);
  hooks_.on_change();
}

Task<std::optional<Cause>> Gate::Check() {
  if (auto refusal = CheckAdmission()) co_return refusal;
  for (const ImageUse& use : ImagesOf(pod_->spec)) {
    if (Status present = co_await images_.Check(pod_, use); !present) co_return ObstacleOf(present.error());
  }
  Timer slow(parts_.loop, [this] { Show({Reason::kFailedMount, "one of its host paths does not answer"}); });
  slow.Start(kRecheckPeriod);
  if (const Status found = co_await parts_.host.check_host_paths(pod_); !found) {
    co_return ObstacleOf(WithReason(found.error(), Reason::kFailedMount));
  }
  slow.Stop();
  if (Status found = co_await CheckLastingData(); !found) co_return ObstacleOf(found.error());
  if (Status stored = co_await hooks_.record_way_back(); !stored) {
    co_return Cause{Reason::kStateDiskFailed, "its trial cannot be recorded: " + stored.error().message};
  }
  // A pull can take long enough for the answer to change.
  co_return CheckAdmission();
}

std::optional<Cause> Gate::CheckAdmission() const {
  if (!pod_->unsupported.empty()) return Cause{Reason::kUnsupportedField, Join(pod_->unsupported, "; ")};
  // Another edit may free what this one lacks, so room is for the queue to judge.
  std::optional<Cause> refusal = parts_.pods.WouldRefuse(*pod_);
  if (refusal && refusal->reason != Reason::kOutOf && refusal->reason != Reason::kNodePorts) return refusal;
  if (const Status free = hooks_.check_uid(); !free) return ObstacleOf(free.error());
  return std::nullopt;
}

Task<Status> Gate::CheckLastingData() {
  DataSet data = co_await ReadData(parts_.references, pod_, DataNamesOf(pod_->spec));
  std::erase_if(data,
                [&](const auto& entry) { return parts_.host.is_leaving(*pod_, entry.first.kind, entry.first.name); });
  co_return CheckData(*pod_, data);
}

void Gate::Show(Cause obstacle) {
  if (obstacle_ == obstacle) return;
  parts_.recorder.Send(pod_.get(), {Event::Kind::kManifest, "ReleaseWaiting", "the edit waits: " + obstacle.message});
  if (!obstacle_) log::Info("the edit of pod {} waits: {}", pod_->FullName(), obstacle.message);
  obstacle_ = std::move(obstacle);
  hooks_.on_change();
}

}  // namespace podloop
