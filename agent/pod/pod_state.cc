#include "agent/pod/pod_state.h"

namespace podloop {

const PodEnd* EndOf(const Stage& stage) {
  if (const auto* stopped = std::get_if<stage::Stopped>(&stage)) return &stopped->end;
  if (const auto* ended = std::get_if<stage::Ended>(&stage)) return &ended->end;
  if (const auto* released = std::get_if<stage::Released>(&stage)) return &released->end;
  const auto* removing = std::get_if<stage::Removing>(&stage);
  return removing != nullptr && removing->end ? &*removing->end : nullptr;
}

bool AsksForRemoval(const stage::Observing& observing) {
  return std::ranges::any_of(observing.requests, [](const Input& request) {
    const auto* stop = std::get_if<input::Stop>(&request);
    return stop != nullptr && stop->purpose == StopPurpose::kForRemoval;
  });
}

bool IsBeingRemoved(const PodState& state) {
  if (const auto* observing = std::get_if<stage::Observing>(&state.stage)) return AsksForRemoval(*observing);
  if (const auto* stopping = std::get_if<stage::Stopping>(&state.stage)) {
    return stopping->purpose == StopPurpose::kForRemoval;
  }
  return state.In<stage::Removing>() || state.In<stage::Removed>();
}

bool WantsRoom(const PodState& state) {
  if (state.pod->IsBeingDeleted()) return false;
  if (const auto* observing = std::get_if<stage::Observing>(&state.stage)) {
    const bool ending = std::ranges::any_of(observing->requests, [](const Input& request) {
      const auto* stop = std::get_if<input::Stop>(&request);
      return stop != nullptr && stop->purpose >= StopPurpose::kForGood;
    });
    if (ending || !state.record) return !ending;
    const auto* stopping = std::get_if<stage::Stopping>(&state.record->stage);
    return stopping != nullptr ? !stopping->EndsTheLife() : !state.record->HasEnded();
  }
  if (const auto* stopping = std::get_if<stage::Stopping>(&state.stage)) return !stopping->EndsTheLife();
  return state.In<stage::Evicted>() || state.In<stage::Queued>() || state.In<stage::Refused>() ||
         state.In<stage::Running>();
}

bool IsLive(const ObservedPod& seen) {
  return std::ranges::any_of(seen.sandboxes, &ObservedSandbox::ready) ||
         std::ranges::any_of(seen.instances, &Instance::MayRun);
}

bool IsParked(const PodState& state) {
  const auto* observing = std::get_if<stage::Observing>(&state.stage);
  if (observing == nullptr) return state.memory.parked;
  bool parked = state.record && state.record->memory.parked;
  for (const Input& request : observing->requests) {
    if (const auto* park = std::get_if<input::Park>(&request)) parked = park->parked;
  }
  return parked;
}

bool HoldsRoom(const PodState& state) {
  return state.In<stage::Observing>() || state.In<stage::Running>() || state.In<stage::Stopping>() ||
         IsLive(state.seen) || state.FindJob<job::RunSandbox>() != nullptr;
}

bool IsFinished(const PodState& state) {
  // A clean-up that fails must not keep the pod from being deleted, unless a driver still has its volume mounted: the
  // cluster takes a pod's deletion as leave to delete the claim, or to use it elsewhere.
  const Obstacle* failure = state.obstacles.Find({Concern::kRelease});
  return state.In<stage::Released>() || state.In<stage::Refused>() ||
         (state.In<stage::Ended>() && failure != nullptr && failure->reason != Reason::kFailedUnmount);
}

}  // namespace podloop
