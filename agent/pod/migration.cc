#include "agent/pod/migration.h"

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

void RecallContainer(const ContainerStatus& status, std::vector<Instance>& instances) {
  if (status.container_id.empty()) return;
  Instance newest{.id = BareId(status.container_id),
                  .name = status.name,
                  .attempt = status.restart_count,
                  .image = status.image,
                  .image_id = status.image_id};
  if (status.last_state && status.last_state->container_id == status.container_id) {
    return instances.push_back(ExitedAs(newest, *status.last_state));
  }
  const auto* ended = std::get_if<Terminated>(&status.state);
  if (const auto* running = std::get_if<Running>(&status.state)) {
    newest.state = InstanceState::kRunning;
    newest.started_at = running->started_at;
    newest.notes = {.post_start_passed = status.started, .started = status.started, .ready = status.ready};
    instances.push_back(newest);
  } else if (ended != nullptr && !ended->container_id.empty()) {
    instances.push_back(ExitedAs(newest, *ended));
  }
  if (status.last_state && newest.attempt > 0) {
    instances.push_back(ExitedAs({.name = status.name, .attempt = newest.attempt - 1}, *status.last_state));
  }
}

// Another agent was in the middle of a resize.
void DoubtSizes(const PodStatus& status, std::vector<Instance>& instances) {
  for (Instance& instance : instances) {
    const std::optional<Resources>& actual = status.FindContainer(instance.name)->resources;
    if (actual && instance.MayRun()) instance.notes.size = instance.notes.resizing_to = SizeOf(*actual);
  }
}

void MigrateContainer(std::string_view name, JsonView stored, bool same_boot, PodRecord& record) {
  for (Instance& instance : record.instances) {
    if (instance.name != name) continue;
    if (instance.attempt < stored["replaceBelow"].Int()) instance.notes.stop = {StopCause::kReplaced};
    if (instance.id.value != stored["id"].Text()) continue;
    instance.sandbox = SandboxId(stored["sandbox"].String());
    if (same_boot) instance.notes.since = TimePoint(Duration(stored["since"].Int()));
  }
  if (const std::string id = stored["condemned"].String(); !id.empty()) record.memory.discarded.emplace(id);
  if (!same_boot || stored["backoff"].Int() == 0) return;
  record.memory.backoffs[std::string(name)] = {Duration(stored["backoff"].Int()),
                                               TimePoint(Duration(stored["restartedAt"].Int()))};
}

}  // namespace

PodRecord RecordFromStatus(const PodStatus& status) {
  PodRecord record{.memory = {.active_at = status.start_time}, .origin = PodRecord::Origin::kApiServer};
  for (const auto* list : {&status.init_containers, &status.containers, &status.ephemeral_containers}) {
    for (const ContainerStatus& container : *list) RecallContainer(container, record.instances);
  }
  // An init container that left with 0 and has not passed was stopped. One that waits is to run again.
  for (const ContainerStatus& container : status.init_containers) {
    Instance* newest = FindById(record.instances, BareId(container.container_id));
    if (newest == nullptr || !newest->ExitedWell() || container.ready) continue;
    const bool waits = std::holds_alternative<Waiting>(container.state);
    newest->notes.stop = {waits ? StopCause::kReplaced : StopCause::kSandboxLost};
  }
  record.resizing = status.FindCondition(kResizeInProgress) != nullptr;
  if (record.resizing) DoubtSizes(status, record.instances);
  if (!IsTerminal(status.phase)) return record;
  PodEnd end{status.phase};
  if (!status.reason.empty()) end.cause = CauseNamed(status.reason, status.message);
  record.stage = stage::Ended{end};
  return record;
}

PodRecord MigrateFormat1(JsonView data, bool same_boot) {
  const JsonView memory = data["memory"];
  PodRecord record = RecordFromStatus(DecodePodStatus(data["status"]));
  record.origin = PodRecord::Origin::kStored;
  record.has_raw_messages = true;
  record.first_usable_sandbox = static_cast<int>(memory["replaceSandboxesBelow"].Int());
  if (const std::string id = memory["condemnedSandbox"].String(); !id.empty()) record.memory.condemned.emplace(id);
  if (same_boot && memory["activeSince"]) record.memory.active_since = TimePoint(Duration(memory["activeSince"].Int()));
  for (const auto& [name, stored] : memory["containers"].Members()) MigrateContainer(name, stored, same_boot, record);

  const JsonView verdict = memory["verdict"];
  const bool removing = memory["removing"].Bool();
  if (removing || (verdict && !std::holds_alternative<stage::Ended>(record.stage))) {
    stage::Stopping stopping{removing ? StopPurpose::kForRemoval : StopPurpose::kForGood};
    if (verdict) stopping.cause = CauseNamed(verdict["reason"].Text(), verdict["message"].String());
    record.stage = stopping;
  }
  return record;
}

}  // namespace podloop
