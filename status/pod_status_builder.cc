#include "status/pod_status_builder.h"

#include <fmt/core.h>

#include <algorithm>

#include "api/pod_facts.h"
#include "base/text.h"
#include "status/conditions.h"

namespace podloop {
namespace {

constexpr size_t kMessageBytesPerPod = 12 * 1024;

bool StartsBeforeTheApp(const Container& container) {
  return container.role == ContainerRole::kInit || container.role == ContainerRole::kSidecar;
}

std::string PrefixedId(const StatusFacts& facts, const Instance& instance) {
  return fmt::format("{}://{}", facts.runtime_name, instance.id.value);
}

Terminated TerminationOf(const StatusFacts& facts, const Instance& instance) {
  const std::string_view message = instance.message;
  return {instance.exit_code,
          instance.reason,
          ValidUtf8(message.substr(0, kMessageBytesPerPod / facts.pod.spec.containers.size())),
          WholeSeconds(instance.started_at),
          WholeSeconds(instance.finished_at),
          PrefixedId(facts, instance)};
}

Waiting WaitingOf(const StatusFacts& facts, const Container& container) {
  const auto held = facts.held.find(container.name);
  Waiting waiting = held != facts.held.end() && !facts.end ? held->second : Waiting();
  if (waiting.reason.empty()) {
    waiting.reason = StartsBeforeTheApp(facts.pod.spec.containers.front()) ? "PodInitializing" : "ContainerCreating";
  }
  return waiting;
}

std::vector<MountStatus> MountsOf(const Container& container, const Instance* newest) {
  std::vector<MountStatus> mounts;
  mounts.reserve(container.mounts.size());
  for (const VolumeMount& mount : container.mounts) {
    const bool possible = newest != nullptr && newest->has_recursive_mounts;
    const bool enabled = mount.recursive_read_only == RecursiveReadOnly::kEnabled ||
                         (mount.recursive_read_only == RecursiveReadOnly::kIfPossible && possible);
    const char* recursive = enabled ? "Enabled" : "Disabled";
    mounts.push_back({mount.name, mount.mount_path, mount.read_only, mount.read_only ? recursive : ""});
  }
  return mounts;
}

Resources ActualResources(const Container& container, const Instance& newest) {
  if (newest.state != InstanceState::kRunning || !newest.notes.size) return container.resources;
  // A limit that it has from its pod is shown there.
  const Size own = SizeOf(container.resources);
  Size size = *newest.notes.size;
  if (own.cpu_limit == 0) size.cpu_limit = 0;
  if (own.memory_limit == 0) size.memory_limit = 0;
  return Resized(container.resources, size);
}

ContainerStatus StatusOfContainer(const StatusFacts& facts, const Container& container) {
  const Instance* newest = facts.observed.Newest(container.name);
  ContainerStatus status{.name = container.name,
                         .state = WaitingOf(facts, container),
                         .image = container.image,
                         .mounts = MountsOf(container, newest)};
  if (newest == nullptr) return status;

  status.restart_count = newest->attempt;
  status.container_id = PrefixedId(facts, *newest);
  if (!newest->image.empty()) status.image = newest->image;
  status.image_id = newest->image_id;
  status.resources = ActualResources(container, *newest);
  status.allocated = container.resources.requests;
  status.stop_signal = container.stop_signal;
  status.user = newest->user;
  const auto earlier = std::ranges::find_if(facts.observed.instances, [&](const Instance& instance) {
    return instance.name == container.name && &instance != newest && instance.state == InstanceState::kExited;
  });
  if (earlier != facts.observed.instances.end()) status.last_state = TerminationOf(facts, *earlier);

  if (newest->state == InstanceState::kRunning) {
    status.state = Running{WholeSeconds(newest->started_at)};
    status.started = newest->notes.started && !newest->process_gone;
    status.ready = newest->notes.ready;
  } else if (newest->state == InstanceState::kExited) {
    if (!facts.end && container.role != ContainerRole::kEphemeral &&
        (facts.held.contains(container.name) || facts.superseded.contains(newest->id))) {
      status.last_state = TerminationOf(facts, *newest);
    } else {
      status.state = TerminationOf(facts, *newest);
      status.ready = container.role == ContainerRole::kInit && newest->Succeeded();
    }
  }
  return status;
}

bool NeverRan(const ContainerStatus& status) {
  return std::holds_alternative<Waiting>(status.state) && !status.last_state;
}

Phase PhaseOf(const StatusFacts& facts, const PodStatus& status) {
  if (facts.end) return facts.end->phase;
  const bool initialising = std::ranges::any_of(status.init_containers, [&](const ContainerStatus& container) {
    return facts.pod.FindContainer(container.name)->role == ContainerRole::kInit &&
           std::holds_alternative<Running>(container.state);
  });
  return initialising || std::ranges::any_of(status.containers, NeverRan) ? Phase::kPending : Phase::kRunning;
}

bool IsDisruption(Reason reason) {
  return reason == Reason::kEvicted || reason == Reason::kTerminated || reason == Reason::kPreempting;
}

void AddResizeConditions(const StatusFacts& facts, std::vector<PodCondition>& conditions) {
  const PendingResize* pending = facts.pod.pending_resize.get();
  if (pending != nullptr)
    conditions.push_back({std::string(kResizePending), "True", Name(pending->cause), pending->cause.message});
  if (!facts.resize_error) return;
  conditions.push_back({.type = std::string(kResizeInProgress),
                        .status = "True",
                        .reason = facts.resize_error->empty() ? "" : "Error",
                        .message = *facts.resize_error,
                        .observed_generation = pending != nullptr ? pending->allocated_generation : 0});
}

void AddRestartCondition(const StatusFacts& facts, std::vector<PodCondition>& conditions) {
  if (std::ranges::none_of(facts.observed.instances, [](const Instance& one) { return one.notes.rerun; })) return;
  conditions.push_back({std::string(kAllContainersRestarting), facts.restarting_all ? "True" : "False",
                        facts.restarting_all ? "RestartAllContainersStarted" : ""});
}

// Until a resize has been carried out, the pod is shown with what it had.
void AddOwnResources(const StatusFacts& facts, PodStatus& status) {
  const PodSpec& spec = facts.pod.spec;
  if (spec.resources == Resources()) return;
  status.allocated = TotalRequests(spec);
  status.resources = facts.resize_error && facts.last_resources ? *facts.last_resources : spec.resources;
}

// Controllers expect an exit code from every container of an ended pod that got as far as starting them.
void CloseUnstarted(PodStatus& status) {
  if (status.FindCondition("Initialized")->status != "True") return;
  for (ContainerStatus& container : status.containers) {
    if (std::holds_alternative<Terminated>(container.state)) continue;
    container.state = Terminated{kLostExitCode, std::string(kLostReason), std::string(kLostMessage)};
  }
}

}  // namespace

std::vector<std::string> PodAddresses(const Pod& pod, const ObservedSandbox& sandbox,
                                      std::span<const std::string> host_ips) {
  if (pod.spec.host_network) return {host_ips.begin(), host_ips.end()};
  const auto is_v6 = [](std::string_view address) { return address.find(':') != std::string_view::npos; };
  const bool v6_first = !host_ips.empty() && is_v6(host_ips.front());
  std::vector<std::string> addresses;
  for (const bool v6 : {v6_first, !v6_first}) {
    if (const auto found = std::ranges::find(sandbox.ips, v6, is_v6); found != sandbox.ips.end()) {
      addresses.push_back(*found);
    }
  }
  return addresses;
}

PodStatus BuildPodStatus(const StatusFacts& facts) {
  const Pod& pod = facts.pod;
  PodStatus status{.host_ips = {facts.host_ips.begin(), facts.host_ips.end()},
                   .qos = QosOf(pod.spec),
                   .observed_generation = pod.generation};
  const std::optional<Cause>& cause = facts.end ? facts.end->cause : facts.held_back;
  if (cause) {
    status.reason = Name(*cause);
    status.message = (facts.end && facts.end->refused ? "Pod was rejected: " : "") + cause->message;
  }
  for (const Container& container : pod.spec.containers) {
    auto& list = StartsBeforeTheApp(container)               ? status.init_containers
                 : container.role == ContainerRole::kRegular ? status.containers
                                                             : status.ephemeral_containers;
    list.push_back(StatusOfContainer(facts, container));
  }
  std::ranges::sort(status.containers, {}, &ContainerStatus::name);
  std::ranges::sort(status.ephemeral_containers, {}, &ContainerStatus::name);

  const bool sandbox_ready = !facts.observed.sandboxes.empty() && facts.observed.sandboxes.front().ready;
  if (sandbox_ready) {
    status.pod_ips = PodAddresses(pod, facts.observed.sandboxes.front(), facts.host_ips);
  } else {
    status.pod_ips.assign(facts.last_pod_ips.begin(), facts.last_pod_ips.end());
  }
  status.phase = PhaseOf(facts, status);
  status.conditions = ConditionsOf(pod, status, sandbox_ready);
  AddRestartCondition(facts, status.conditions);
  AddOwnResources(facts, status);
  if (!facts.end) AddResizeConditions(facts, status.conditions);
  if (facts.end) CloseUnstarted(status);
  if (facts.end && cause && IsDisruption(cause->reason)) {
    status.conditions.insert(status.conditions.begin(),
                             {"DisruptionTarget", "True", "TerminationByKubelet", status.message});
  }
  return status;
}

}  // namespace podloop
