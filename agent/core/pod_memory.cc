#include "agent/core/pod_memory.h"

#include <algorithm>

#include "status/pod_status_builder.h"

namespace podloop {
namespace {

Instance ExitedAs(Instance instance, const Terminated& ended) {
  instance.id = BareId(ended.container_id);
  instance.state = InstanceState::kExited;
  instance.exit_code = ended.exit_code;
  instance.reason = ended.reason;
  instance.message = ended.message;
  instance.started_at = ended.started_at;
  instance.finished_at = ended.finished_at;
  return instance;
}

void RecallContainer(const ContainerStatus& status, const ContainerMemory& memory, std::vector<Instance>& instances) {
  if (status.container_id.empty()) return;
  Instance newest{.id = BareId(status.container_id),
                  .name = status.name,
                  .attempt = status.restart_count,
                  .image = status.image,
                  .image_id = status.image_id};
  if (memory.id == newest.id) newest.sandbox = memory.sandbox;
  if (status.last_state && status.last_state->container_id == status.container_id) {
    instances.push_back(ExitedAs(newest, *status.last_state));
    return;
  }
  if (const auto* running = std::get_if<Running>(&status.state)) {
    newest.state = InstanceState::kRunning;
    newest.started_at = running->started_at;
  } else if (const auto* ended = std::get_if<Terminated>(&status.state);
             ended != nullptr && !ended->container_id.empty()) {
    newest = ExitedAs(newest, *ended);
  }
  instances.push_back(newest);
  if (status.last_state && newest.attempt > 0) {
    instances.push_back(ExitedAs({.name = status.name, .attempt = newest.attempt - 1}, *status.last_state));
  }
}

Instance Lost(Instance instance) {
  instance.remembered = true;
  instance.process_gone = false;
  if (instance.MayRun()) {
    instance.state = InstanceState::kExited;
    instance.exit_code = kLostExitCode;
    instance.reason = kLostReason;
    instance.message = kLostMessage;
  }
  return instance;
}

}  // namespace

const ContainerMemory& PodMemory::Of(std::string_view container) const {
  static const ContainerMemory kBlank;
  const auto found = containers.find(container);
  return found == containers.end() ? kBlank : found->second;
}

void PodMemory::NoteStates(const ObservedPod& observed, TimePoint now, std::optional<WallTime> age_by_wall_clock) {
  for (const Instance& instance : observed.instances) {
    if (observed.Newest(instance.name) != &instance) continue;
    ContainerMemory& memory = containers[instance.name];
    if (memory.id == instance.id && memory.state == instance.state) continue;
    memory.id = instance.id;
    memory.sandbox = instance.sandbox;
    memory.state = instance.state;
    memory.since = now;
    // A start time in the future must not put off the first probe.
    if (age_by_wall_clock && instance.state == InstanceState::kRunning) {
      memory.since -= std::clamp<Duration>(*age_by_wall_clock - instance.started_at, 0s, now.time_since_epoch());
    }
  }
}

ObservedPod RecallInstances(const PodStatus& status, const PodMemory& memory) {
  ObservedPod pod;
  for (const auto* list : {&status.init_containers, &status.containers, &status.ephemeral_containers}) {
    for (const ContainerStatus& container : *list) RecallContainer(container, memory.Of(container.name), pod.instances);
  }
  return pod;
}

RecordAge CompareRecord(const ObservedPod& recalled, const ObservedPod& fresh) {
  RecordAge age = RecordAge::kCurrent;
  for (const Instance& instance : fresh.instances) {
    const Instance* known = recalled.Newest(instance.name);
    if (fresh.Newest(instance.name) != &instance ||
        std::ranges::count(recalled.instances, instance.id, &Instance::id) > 0)
      continue;
    const bool went_back =
        known != nullptr && known->state != InstanceState::kCreated && instance.attempt <= known->attempt;
    if (went_back) return RecordAge::kOfAnotherLife;
    age = RecordAge::kBehind;
  }
  return age;
}

ObservedPod WithRemembered(ObservedPod fresh, const ObservedPod& earlier) {
  for (const Instance& known : earlier.instances) {
    int newer = 0;
    bool present = false;
    for (Instance& instance : fresh.instances) {
      if (instance.name != known.name) continue;
      // The termination message was read once, when the exit was first seen.
      if (instance.id == known.id && known.state == InstanceState::kExited) instance.message = known.message;
      present |= instance.id == known.id || instance.attempt == known.attempt;
      newer += instance.attempt > known.attempt ? 1 : 0;
    }
    const int kept = known.state == InstanceState::kCreated ? 1 : 2;
    if (!present && newer < kept) fresh.instances.push_back(Lost(known));
  }
  std::ranges::sort(fresh.instances, std::greater(), &Instance::attempt);
  return fresh;
}

}  // namespace podloop
