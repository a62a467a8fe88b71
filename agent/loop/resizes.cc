#include "agent/loop/resizes.h"

#include <algorithm>

namespace podloop {
namespace {

Cause NotYetJudged() { return {Reason::kDeferred, "The node has yet to look at the pod's containers"}; }

// The scheduler sets room aside for a deferred resize, so one that was infeasible must not pass for one meanwhile.
Cause LastVerdict(const Pod& pod) {
  const PodCondition* told = pod.api_status ? pod.api_status->FindCondition(kResizePending) : nullptr;
  if (told == nullptr || told->observed_generation != pod.generation) return NotYetJudged();
  return {told->reason == Name(Reason::kInfeasible) ? Reason::kInfeasible : Reason::kDeferred, told->message};
}

// Another pod may have other containers: one of which only the name is known has none.
bool HasSizes(const Pod& pod, const PodSizes& sizes) {
  return std::ranges::all_of(SizesOf(pod.spec), [&](const auto& own) {
    const auto other = sizes.find(own.first);
    return other == sizes.end() || other->second == own.second;
  });
}

}  // namespace

PodPtr Resizes::Resume(PodPtr desired, const PodSizes& stored) {
  if (desired->IsStatic()) return desired;
  const PodSizes sizes = stored.empty() ? SizesInStatus(*desired) : stored;
  if (HasSizes(*desired, sizes)) return desired;
  const int64_t generation = std::max<int64_t>(desired->generation - 1, 0);
  return Hold(*desired, sizes, {.cause = LastVerdict(*desired), .allocated_generation = generation});
}

PodPtr Resizes::Allocate(PodPtr desired, const PodPtr& current, bool may_judge) {
  if (desired->IsStatic() || current->spec.containers.empty()) return desired;
  const PodSizes sizes = SizesOf(current->spec);
  if (HasSizes(*desired, sizes)) {
    Forget(desired->uid);
    return desired;
  }
  const PendingResize* before = current->pending_resize.get();
  const bool same_ask = before != nullptr && current->generation == desired->generation;
  std::optional<Cause> obstacle = same_ask ? before->cause : NotYetJudged();
  if (may_judge) obstacle = Judge(*desired, *current);
  if (!obstacle) {
    Forget(desired->uid);
    recorder_.Send(desired.get(), {Event::Kind::kNormal, "ResizeStarted", "Pod resize started"});
    return desired;
  }
  const bool repeats = same_ask && before->judged && before->cause.reason == obstacle->reason;
  if (may_judge && !repeats)
    recorder_.Send(desired.get(), {Event::Kind::kWarning, "Resize" + Name(*obstacle), obstacle->message});
  return Hold(*desired, sizes,
              {*obstacle, may_judge, before != nullptr ? before->allocated_generation : current->generation});
}

std::optional<Cause> Resizes::Judge(const Pod& desired, const Pod& current) const {
  if (std::string why = WhyNeverResized(current, desired, settings_); !why.empty())
    return Cause{Reason::kInfeasible, std::move(why)};
  return room_.CheckGrowth(current, desired);
}

PodPtr Resizes::Hold(const Pod& desired, const PodSizes& sizes, PendingResize pending) {
  auto held = std::make_shared<Pod>(desired);
  SetSizes(held->spec, sizes);
  if (!pending.judged || pending.cause.reason == Reason::kDeferred) {
    deferred_.try_emplace(desired.uid, Wait{.turn = ++turns_}).first->second.rank = RankOfResize(*held, desired);
  } else {
    Forget(desired.uid);
  }
  held->pending_resize = std::make_shared<const PendingResize>(std::move(pending));
  return held;
}

std::vector<PodUid> Resizes::Deferred() const {
  std::vector<PodUid> uids;
  uids.reserve(deferred_.size());
  for (const auto& [uid, wait] : deferred_) uids.push_back(uid);
  std::ranges::sort(uids, {},
                    [&](const PodUid& uid) { return std::tie(deferred_.at(uid).rank, deferred_.at(uid).turn); });
  return uids;
}

}  // namespace podloop
