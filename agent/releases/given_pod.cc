#include "agent/releases/given_pod.h"

#include <algorithm>

namespace podloop {
namespace {

// For what the loop sends no word of.
Task<> PollUntil(Loop& loop, std::function<bool()> holds) {
  for (Duration pause = 10ms; !holds(); pause = std::min<Duration>(pause * 5 / 4, 1s)) co_await Sleep(loop, pause);
}

bool IsObserved(const std::optional<PodView>& view) { return view && view->stage != PodStage::kObserving; }

}  // namespace

bool IsUnderStop(const std::optional<PodView>& view) {
  return view && view->status != nullptr && view->status->reason == Name(Reason::kStopped);
}

void GivenPod::Give(PodPtr pod) {
  if (pod == pod_) return;
  const PodPtr old = std::exchange(pod_, pod);
  if (old && (!pod || old->uid != pod->uid)) parts_.next.Remove(old->uid);
  if (pod) parts_.next.Put(std::move(pod));
}

Task<> GivenPod::FreeUid(PodPtr running) {
  const PodUid& uid = running->uid;
  // After a start of the agent, the loop has to have the pod before it can remove it.
  Give(running);
  co_await PollUntil(parts_.loop, [&] { return IsObserved(parts_.pods.Find(uid)); });
  // A removal would end the stop, and no container stays in any case.
  if (IsUnderStop(parts_.pods.Find(uid))) co_return;
  Give(nullptr);
  co_await PollUntil(parts_.loop, [&] { return !parts_.pods.Find(uid); });
}

Task<> GivenPod::RestartForConfig(PodView view) {
  restarted_.clear();
  for (const Instance& instance : view.observed->instances) restarted_.insert(instance.id);
  const std::string why = "a ConfigMap or Secret that it uses has changed";
  SendEvent(Event::Kind::kNormal, "ConfigChanged", "restarting because " + why);
  const Status restarted = co_await parts_.pods.Restart(pod_->uid, why);
  if (!restarted) SendEvent(Event::Kind::kWarning, "FailedRestart", restarted.error().message);
}

std::optional<PodView> GivenPod::View() const {
  if (!pod_) return std::nullopt;
  std::optional<PodView> view = parts_.pods.Find(pod_->uid);
  if (!IsObserved(view) || view->status == nullptr) return std::nullopt;
  const bool is_earlier_run =
      !view->wanted || view->stage == PodStage::kRemoving || view->pod->manifest_hash != pod_->manifest_hash;
  const bool awaits_turn = view->stage == PodStage::kQueued && !view->IsEvicted() && !IsUnderStop(view);
  if (is_earlier_run || awaits_turn) return std::nullopt;
  return view;
}

bool GivenPod::AwaitsPredecessor(const PodView& view) const {
  return std::ranges::any_of(view.observed->instances, [this](const Instance& instance) {
    const bool replaced = instance.notes.stop && instance.notes.stop->cause == StopCause::kReplaced;
    return instance.MayRun() && (replaced || WasRestarted(instance.id));
  });
}

void GivenPod::SendEvent(Event::Kind kind, std::string reason, std::string message) const {
  parts_.recorder.Send(pod_.get(), {kind, std::move(reason), std::move(message)});
}

}  // namespace podloop
