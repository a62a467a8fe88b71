#include "agent/loop/admitter.h"

#include "agent/pod/relief.h"
#include "api/pod_facts.h"

namespace podloop {
namespace {

bool MayResize(const PodSlot& slot) {
  return slot.wanted && slot.promised && WantsRoom(slot.state()) && !slot.state().In<stage::Observing>();
}

}  // namespace

Admitter::Admitter(const PodWorker::Surroundings& around, const NodeSettings& settings, PodSlots& slots)
    : node_(around.node),
      slots_(slots),
      room_(around.node, settings, around.monitor.health(), around.tools.allocators),
      resizes_(settings, room_, around.tools.recorder),
      reconsider_(around.tools.loop, [this] { Reconsider(); }) {}

void Admitter::Judge(PodSlot& slot) {
  const PodPtr pod = slot.state().pod;
  if (WantsRoom(slot.state()) && !slot.promised) {
    slot.refusal = WouldRefuse(*pod);
    const bool may_preempt = slot.refusal && !IsParked(slot.state());
    for (const PodUid& victim : may_preempt ? room_.promised().Victims(*pod) : std::vector<PodUid>()) {
      Preempt(slots_.at(victim));
      slot.refusal.reset();
    }
    slot.promised = !slot.refusal;
  }
  Account(slot);
}

// An app's pod that may restart waits for room afterwards.
void Admitter::Preempt(PodSlot& victim) {
  const Pod& pod = *victim.state().pod;
  const StopPurpose purpose = pod.IsFromApp() ? PurposeOfEviction(pod) : StopPurpose::kForGood;
  victim.promised = false;
  victim.worker->Take(input::Stop{purpose, Cause{Reason::kPreempting, "Preempted in order to admit critical pod"}});
  Account(victim);
}

void Admitter::Account(PodSlot& slot) {
  const PodState& state = slot.state();
  const bool wants = WantsRoom(state);
  slot.promised = wants && (slot.promised || state.In<stage::Running>());
  if (!wants || slot.promised) slot.refusal.reset();
  if (room_.Note(state.pod, slot.promised, HoldsRoom(state))) ReconsiderSoon();
}

void Admitter::NoteProgress(PodSlot& slot) {
  const PodState& state = slot.state();
  Account(slot);
  const bool waits = state.In<stage::Queued>() || state.In<stage::Refused>() || slot.refusal;
  if (!waits) {
    waiting_.erase(state.pod->uid);
  } else if (waiting_.insert(state.pod->uid).second) {
    ReconsiderSoon();
  }
  if (state.pod->pending_resize && !state.pod->pending_resize->judged && MayResize(slot)) ReconsiderSoon();
}

void Admitter::Forget(const PodSlot& slot) {
  room_.Note(slot.state().pod, /*promised=*/false, /*holds=*/false);
  resizes_.Forget(slot.state().pod->uid);
  ReconsiderSoon();
}

PodPtr Admitter::Allocate(const PodSlot& slot, PodPtr desired) {
  return resizes_.Allocate(std::move(desired), slot.state().pod, MayResize(slot));
}

void Admitter::RetryResize(PodSlot& slot) {
  if (!MayResize(slot)) return;
  const PodPtr current = slot.state().pod;
  const PodPtr next = Allocate(slot, slot.wanted);
  if (next->pending_resize && current->pending_resize && *next->pending_resize == *current->pending_resize) return;
  slot.worker->Take(input::Update{next});
  Account(slot);
}

Admittance Admitter::AdmittanceOf(const PodSlot& slot) const {
  if (slot.refusal) return *slot.refusal;
  if (slot.state().In<stage::Running>()) return Turn::kGo;
  const Pod& pod = *slot.state().pod;
  // It has kept its place, but would only be evicted again while the pressure lasts.
  if (slot.state().memory.eviction && !IsCritical(pod)) {
    if (const auto refusal = WouldRefuse(pod); refusal && refusal->reason == Reason::kEvicted) return *refusal;
  }
  const bool go = slot.promised && !node_.shutting_down && !slots_.IsNameTaken(slot) &&
                  room_.IsFreeFor(pod, slots_.NamesakeOf(pod));
  return go ? Turn::kGo : Turn::kWait;
}

std::optional<Cause> Admitter::WouldRefuse(const Pod& pod) const {
  return room_.promised().Check(pod, slots_.NamesakeOf(pod));
}

void Admitter::ReconsiderSoon() {
  if ((!waiting_.empty() || resizes_.any_deferred()) && !reconsider_.due()) reconsider_.Start(0s);
}

// Nobody reschedules a static pod, so one that was refused gets its place as soon as there is one.
void Admitter::Reconsider() {
  for (const PodUid& uid : waiting_) {
    PodSlot& slot = slots_.at(uid);
    // A pod that was found running, when its source was heard late, outranks a promise.
    const Pod& pod = *slot.state().pod;
    slot.promised = slot.promised && room_.promised().HasRoomFor(pod, slots_.NamesakeOf(pod));
    Judge(slot);
    slot.worker->Take(input::Sync());
  }
  for (const PodUid& uid : resizes_.Deferred()) RetryResize(slots_.at(uid));
}

}  // namespace podloop
