#include "agent/pod/resize.h"

#include <span>

#include "base/json.h"

namespace podloop {
namespace {

// Its record may be out of date, and the size that it has may be about to be allocated again.
bool AwaitsJudgement(const Pod& pod) { return pod.pending_resize && !pod.pending_resize->judged; }

const Instance* RunningInstance(const PodState& state, const Container& container) {
  const Instance* instance = state.seen.Newest(container.name);
  const bool runs = instance != nullptr && instance->state == InstanceState::kRunning && !instance->process_gone;
  return runs && instance->notes.size && container.role != ContainerRole::kEphemeral ? instance : nullptr;
}

// With the higher memory limit of the two, where none is the highest.
Size WithHigherLimit(Size size, const std::optional<Size>& other) {
  if (other && LowersMemoryLimit(*other, size)) size.memory_limit = other->memory_limit;
  return size;
}

// Those that give memory back come first, so that the containers never add up to more than before or after.
std::vector<job::Resize::Update> DueUpdates(const PodState& state) {
  std::vector<job::Resize::Update> updates;
  for (const Container& container : state.pod->spec.containers) {
    const Instance* instance = RunningInstance(state, container);
    if (instance == nullptr || instance->notes.stop) continue;
    const InstanceNotes& notes = instance->notes;
    const Size size = EffectiveSize(state.pod->spec, container);
    if (notes.size == size && !notes.resizing_to) continue;
    const bool lowers = LowersMemoryLimit(WithHigherLimit(*notes.size, notes.resizing_to), size);
    updates.insert(lowers ? updates.begin() : updates.end(), {container.name, instance->id, size, lowers});
  }
  return updates;
}

bool AwaitsReplacement(const PodState& state, const Container& container) {
  const Instance* instance = state.seen.Newest(container.name);
  return instance != nullptr && instance->notes.stop && instance->notes.stop->cause == StopCause::kResized;
}

// As the kubelet's podResizeCompletionMsg. Without the sizes, the events of two resizes would be counted as one.
std::string CompletionMessage(const PodSpec& spec) {
  json::object summary;
  if (spec.resources != Resources()) summary["resources"] = EncodeResources(spec.resources);
  for (const Container& container : spec.containers) {
    if (container.role == ContainerRole::kEphemeral) continue;
    json::value& list = summary[container.role == ContainerRole::kRegular ? "containers" : "initContainers"];
    if (list.is_null()) list.emplace_array();
    list.get_array().push_back(
        json::object{{"name", container.name}, {"resources", EncodeResources(container.resources)}});
  }
  return "Pod resize completed: " + json::serialize(summary);
}

void BeginResize(Transition& step, std::vector<job::Resize::Update> updates) {
  PodState& state = step.state;
  // The gate has this on disk before the call, so a later agent knows that the size is in doubt.
  for (const job::Resize::Update& update : updates) {
    std::optional<Size>& doubt = FindById(state.seen.instances, update.id)->notes.resizing_to;
    doubt = WithHigherLimit(update.size, doubt);
  }
  // That a new agent makes sure of the pod's cgroup is no news to the runtime.
  const ObservedSandbox* sandbox = state.sizing.under_way ? SandboxInUse(state) : nullptr;
  step.Begin(job::Resize{.pod = state.pod,
                         .sandbox = sandbox != nullptr ? std::optional(*sandbox) : std::nullopt,
                         .updates = std::move(updates)});
}

}  // namespace

bool NoteAllocation(PodState& state, const Pod& next) {
  const Pod& pod = *state.pod;
  if (next.IsStatic() || &next == &pod) return false;
  if (SizesOf(pod.spec) == SizesOf(next.spec)) return false;
  state.sizing.under_way = true;
  return true;
}

void RecallSize(PodState& state, const PodRecord& record, const ObservedPod& look) {
  const Pod& pod = *state.pod;
  if (pod.IsStatic()) return;
  state.sizing.under_way |= record.resizing;
  if (!state.sizing.under_way && (look.sandboxes.empty() || record.allocated == SizesOf(pod.spec)))
    state.sizing.cgroup = TotalSize(pod.spec);
}

void AssumeSize(const PodState& state, Instance& instance) {
  const Container* container = state.pod->FindContainer(instance.name);
  if (instance.notes.size || container == nullptr || state.pod->IsStatic()) return;
  instance.notes.size = EffectiveSize(state.pod->spec, *container);
}

bool MustRestartToResize(const Pod& pod, const Container& container, const Instance& instance) {
  return !pod.IsStatic() && !AwaitsJudgement(pod) && instance.notes.size &&
         TakesRestart(container, *instance.notes.size, EffectiveSize(pod.spec, container));
}

bool KeepSize(Transition& step, const Plan& plan) {
  PodState& state = step.state;
  const Pod& pod = *state.pod;
  if (pod.IsStatic()) return true;
  // On cgroup v1 the pod's CPU limit cannot go below that of a container in it.
  if (AwaitsJudgement(pod) || std::ranges::count(plan.stops, StopCause::kResized, &StopAction::cause) > 0) return false;
  std::vector<job::Resize::Update> updates = DueUpdates(state);
  if (updates.empty() && state.sizing.cgroup == TotalSize(pod.spec) && state.FindJob<job::Resize>() == nullptr) {
    state.obstacles.Clear(Concern::kResize);
    if (!IsResizing(state) && std::exchange(state.sizing.under_way, false))
      step.Record(Event::Kind::kNormal, "ResizeCompleted", CompletionMessage(pod.spec));
    return true;
  }
  state.sizing.under_way |= !updates.empty();
  if (!step.IsBlocked({Concern::kResize}) && step.IsCurrent() && step.MayChange())
    BeginResize(step, std::move(updates));
  return state.sizing.tried == SizesOf(pod.spec);
}

bool IsResizing(const PodState& state) {
  const Pod& pod = *state.pod;
  if (pod.IsStatic()) return false;
  const Sizing& sizing = state.sizing;
  const bool failed = state.obstacles.Find({Concern::kResize}) != nullptr;
  if (sizing.under_way && (failed || sizing.cgroup != TotalSize(pod.spec))) return true;
  return !DueUpdates(state).empty() || std::ranges::any_of(pod.spec.containers, [&](const Container& container) {
    return AwaitsReplacement(state, container);
  });
}

void NoteResizeEnd(Transition& step, const job::Resize& job, const JobResult& result) {
  PodState& state = step.state;
  for (const job::Resize::Update& update : std::span(job.updates).first(std::get<job::Updated>(result.yield).count)) {
    Instance* instance = FindById(state.seen.instances, update.id);
    if (instance == nullptr) continue;
    instance->notes.size = update.size;
    instance->notes.resizing_to.reset();
  }
  state.sizing.tried = SizesOf(job.pod->spec);
  state.sizing.cgroup = result.status ? std::optional(TotalSize(job.pod->spec)) : std::nullopt;
  // The failure of an allocation that has been replaced since says nothing of the present one.
  if (result.status || !state.In<stage::Running>() || state.sizing.tried != SizesOf(state.pod->spec))
    return state.obstacles.Clear(Concern::kResize);
  const Reason reason = state.sizing.under_way ? Reason::kResizeError : Reason::kFailedCreatePodContainer;
  step.Fail({Concern::kResize}, {result.status.error().message, Code::kFailed, reason});
}

}  // namespace podloop
