#include <fmt/core.h>

#include "test/fakecri/serving.h"

namespace podloop {
namespace {

Error NoSuchContainer(const ContainerId& id) {
  return {fmt::format("an error occurred when try to find container \"{}\": not found", id.value), Code::kNotFound};
}

std::string_view StateName(InstanceState state) {
  if (state == InstanceState::kCreated) return "CONTAINER_CREATED";
  return state == InstanceState::kRunning ? "CONTAINER_RUNNING" : "CONTAINER_EXITED";
}

std::string ContainerName(const FakeSandbox& sandbox, const cri::ContainerConfig& config) {
  return config.name + "_" + ReservedName(sandbox.config.metadata, config.attempt);
}

cri::ContainerEntry EntryOf(const FakeContainer& container) {
  return {container.id,    container.sandbox, container.pod, container.config.name, container.config.attempt,
          container.state, container.image_id};
}

cri::ContainerStatus StatusOf(const FakeContainer& container, bool verbose) {
  cri::ContainerStatus status{.id = container.id,
                              .name = container.config.name,
                              .attempt = container.config.attempt,
                              .state = container.state,
                              .started_at = container.started_at,
                              .image = container.image,
                              .image_ref = container.image_ref,
                              .image_id = container.image_id,
                              .labels = container.config.labels,
                              .annotations = container.config.annotations,
                              .mounts = container.config.mounts};
  if (container.state == InstanceState::kExited) {
    status.finished_at = container.finished_at;
    status.exit_code = container.exit_code;
    status.reason = container.reason;
    status.message = container.message;
  }
  if (verbose && container.state == InstanceState::kRunning) status.pid = container.process.pid;
  return status;
}

// A running container uses a hundredth of a core.
cri::ContainerStats StatsOf(const FakeContainer& container, const Loop& loop) {
  cri::ContainerStats stats{container.id, container.pod, container.config.name, loop.WallNow()};
  if (container.state == InstanceState::kRunning) {
    stats.cpu_nanoseconds = Duration(loop.Now() - container.started).count() / 100;
    stats.working_set_bytes = stats.usage_bytes = stats.rss_bytes = container.behaviour.memory_bytes;
  }
  return stats;
}

}  // namespace

void FakeRuntime::Tell(FakeChange::Kind kind, const FakeContainer& container, std::optional<Operation> by,
                       Seconds grace) {
  if (on_change) on_change({kind, *Find(container.sandbox), &container, by, grace});
}

Task<Result<ContainerId>> FakeRuntime::CreateContainer(SandboxId sandbox, cri::ContainerConfig config,
                                                       cri::SandboxConfig sandbox_config) {
  FakeCall call{Operation::kCreateContainer, sandbox_config.metadata.uid, config.name};
  return Serve<Result<ContainerId>>(std::move(call), [this, sandbox, config = std::move(config),
                                                      shim = ShimFor(sandbox_config, sandbox)](Duration takes) mutable {
    return MakeContainer(sandbox, std::move(config), std::move(shim), takes);
  });
}

Task<Result<ContainerId>> FakeRuntime::MakeContainer(SandboxId sandbox, cri::ContainerConfig config, std::string shim,
                                                     Duration takes) {
  const Error gone{fmt::format("failed to find sandbox id \"{}\": not found", sandbox.value), Code::kNotFound};
  const FakeSandbox* home = Find(sandbox);
  if (home == nullptr) co_return gone;
  if (!home->ready) co_return Error{"failed to get sandbox container task: no running task found", Code::kNotFound};
  const ContainerId id(NewId());
  const std::string wanted = ContainerName(*home, config);
  if (const ContainerId holder(HolderOf(wanted)); is_crio() && Find(holder) != nullptr) co_return holder;
  Reservation name(*this, wanted, id.value);
  if (!name) co_return name.Conflict("container");
  co_await Sleep(loop_, takes);

  home = Find(sandbox);
  if (home == nullptr) co_return gone;
  const cri::Image* image = FindImage(config.image_ref);
  if (image == nullptr) {
    co_return Error{fmt::format("failed to resolve image \"{}\": not found", config.image_ref), Code::kNotFound};
  }
  name.Keep();
  const PodUid& pod = home->config.metadata.uid;
  containers_[id] = {.id = id,
                     .sandbox = sandbox,
                     .pod = pod,
                     .config = std::move(config),
                     .image = image->tags.empty() ? image->id : image->tags.front(),
                     .image_id = image->id,
                     .image_ref = is_crio() && !image->digests.empty() ? image->digests.front() : image->id};
  containers_[id].shim = std::move(shim);
  pods_[pod].containers.push_back(id);
  Emit(pod, id.value);
  co_return id;
}

Task<Status> FakeRuntime::StartContainer(ContainerId id, cri::Caller caller) {
  const std::shared_ptr<void> present = caller == cri::Caller::kDetached ? detached_caller_ : std::make_shared<bool>();
  const auto launch = [this, id, there = std::weak_ptr(present)](Duration takes) { return Launch(id, there, takes); };
  co_return co_await Serve<Status>(About(Operation::kStartContainer, id), launch);
}

Task<Status> FakeRuntime::Launch(ContainerId id, std::weak_ptr<void> caller, Duration takes) {
  FakeContainer* container = Find(id);
  if (container == nullptr) co_return NoSuchContainer(id);
  if (container->state != InstanceState::kCreated || container->starting) {
    co_return Error{
        fmt::format("failed to set starting state for container \"{}\": container is {} state", id.value,
                    container->starting ? "already in starting" : fmt::format("in {}", StateName(container->state)))};
  }
  // Nothing can remove it meanwhile.
  container->starting = true;
  co_await Sleep(loop_, takes * 2 / 3);
  const std::string no_task = "failed to create containerd task: ";
  if (!Find(container->sandbox)->process.alive) {
    co_return FailStart(*container, fmt::format("sandbox container \"{}\" is not running", container->sandbox.value));
  }
  if (caller.expired()) co_return FailStart(*container, no_task + "context canceled");
  if (container->has_debris) co_return FailStart(*container, no_task + "mkdir: file exists");
  if (behaviour) container->behaviour = behaviour(*container);
  const FakeBehaviour& acts = container->behaviour;
  if (!acts.start_error.empty()) {
    Tell(FakeChange::Kind::kStartFailed, *container);
    co_return FailStart(*container, no_task + acts.start_error);
  }
  container->process = NewProcess();
  container->started = loop_.Now();
  if (acts.exit_after) ExitAfter(*container, *acts.exit_after, acts.exit_code, acts.exit_reason);
  Tell(FakeChange::Kind::kStarted, *container);

  co_await Sleep(loop_, takes / 3);
  if (caller.expired()) {
    Kill(*container, Operation::kStartContainer);
    co_return FailStart(*container, fmt::format("failed to start containerd task \"{}\": context canceled", id.value));
  }
  ReportStart(*container);
  co_return Status();
}

void FakeRuntime::ReportStart(FakeContainer& container) {
  container.starting = false;
  container.state = InstanceState::kRunning;
  container.started_at = loop_.WallNow();
  Emit(container.pod, container.id.value);
  if (!container.process.alive) ReportExit(container);
}

Status FakeRuntime::FailStart(FakeContainer& container, const std::string& message) {
  container.starting = false;
  container.finished_at = loop_.WallNow();
  container.exit_code = 128;
  container.reason = "StartError";
  container.message = message;
  ReportExit(container);
  return Error{message};
}

void FakeRuntime::ExitAfter(FakeContainer& container, Duration delay, int code, std::string reason) {
  if (container.next_step && container.next_step->due() <= loop_.Now() + delay) return;
  container.next_step =
      std::make_unique<Timer>(loop_, [this, &container, code, reason] { ExitContainer(container.id, code, reason); });
  container.next_step->Start(delay);
}

void FakeRuntime::ExitContainer(const ContainerId& id, int code, std::string reason) {
  FakeContainer* container = Find(id);
  if (container == nullptr || !container->process.alive) return;
  *container->process.exit_code = code;
  EndProcess(container->process);
  container->finished_at = loop_.WallNow();
  container->exit_code = code;
  container->reason = !reason.empty() ? std::move(reason) : code == 0 ? "Completed" : "Error";
  Tell(FakeChange::Kind::kExited, *container);
  if (container->starting) return;
  if (exit_lag == 0s) return ReportExit(*container);
  container->next_step = std::make_unique<Timer>(loop_, [this, container] { ReportExit(*container); });
  container->next_step->Start(exit_lag);
}

void FakeRuntime::ReportExit(FakeContainer& container) {
  container.state = InstanceState::kExited;
  container.next_step.reset();
  if (auto waiting = exits_.extract(container.id)) waiting.mapped().Notify();
  Emit(container.pod, container.id.value);
}

void FakeRuntime::Kill(FakeContainer& container, Operation by) {
  if (container.process.alive) Tell(FakeChange::Kind::kStopAsked, container, by);
  ExitContainer(container.id, 137);
  if (container.state == InstanceState::kRunning) ReportExit(container);
}

Task<Status> FakeRuntime::StopContainer(ContainerId id, Seconds grace) {
  return Serve<Status>(About(Operation::kStopContainer, id),
                       [this, id, grace](Duration takes) { return Terminate(id, grace, takes); });
}

Task<Status> FakeRuntime::Terminate(ContainerId id, Seconds grace, Duration takes) {
  co_await Sleep(loop_, takes);
  FakeContainer* container = Find(id);
  if (container == nullptr) co_return NoSuchContainer(id);
  // So it does nothing to a container that is starting.
  if (container->state != InstanceState::kRunning) co_return Status();
  if (container->process.alive) {
    Tell(FakeChange::Kind::kStopAsked, *container, Operation::kStopContainer, grace);
    const FakeBehaviour& acts = container->behaviour;
    if (grace > 0s && !std::exchange(container->terminating, true) && !acts.ignores_sigterm) {
      ExitAfter(*container, acts.stop_delay, acts.stop_exit_code, "");
    }
  }
  if (grace > 0s) co_await exits_.try_emplace(id, loop_).first->second.WaitFor(grace);
  container = Find(id);
  // With its shim dead, the runtime takes it for stopped.
  if (container != nullptr && container->state == InstanceState::kExited) co_return Status();
  if (container != nullptr && container->process.alive) Tell(FakeChange::Kind::kKilled, *container);
  ExitContainer(id, 137);
  if (container != nullptr && container->state == InstanceState::kRunning) {
    co_await exits_.try_emplace(id, loop_).first->second.Wait();
  }
  co_return Status();
}

Task<Status> FakeRuntime::RemoveContainer(ContainerId id) {
  return Answer<Status>(About(Operation::kRemoveContainer, id), [this, id] { return Erase(id); });
}

Status FakeRuntime::Erase(const ContainerId& id) {
  FakeContainer* container = Find(id);
  if (container == nullptr) return {};
  if (container->starting) {
    return Error{fmt::format(
        "failed to set removing state for container \"{}\": container is in starting state, can't be removed",
        id.value)};
  }
  Kill(*container, Operation::kRemoveContainer);
  names_.erase(ContainerName(*Find(container->sandbox), container->config));
  std::erase(pods_[container->pod].containers, id);
  Emit(container->pod, id.value);
  containers_.erase(id);
  return {};
}

Task<Result<cri::ContainerStatus>> FakeRuntime::ContainerStatus(ContainerId id, bool verbose) {
  using Reply = Result<cri::ContainerStatus>;
  return Answer<Reply>(About(Operation::kContainerStatus, id), [this, id, verbose]() -> Reply {
    const FakeContainer* container = Find(id);
    if (container == nullptr) return NoSuchContainer(id);
    cri::ContainerStatus status = StatusOf(*container, verbose);
    if (verbose) status.info = InfoOf(id.value, status.pid);
    const std::string& folder = Find(container->sandbox)->config.log_directory;
    if (!folder.empty() && !container->config.log_path.empty()) {
      status.log_path = folder + "/" + container->config.log_path;
    }
    return status;
  });
}

Task<Result<std::vector<cri::ContainerEntry>>> FakeRuntime::ListContainers(PodUid pod) {
  return Answer<Result<std::vector<cri::ContainerEntry>>>({Operation::kListContainers, pod}, [this, pod] {
    std::vector<cri::ContainerEntry> list;
    if (pod.empty()) {
      for (const auto& [id, container] : containers_) list.push_back(EntryOf(container));
    } else {
      for (const FakeContainer* container : ContainersOf(pod)) list.push_back(EntryOf(*container));
      std::ranges::sort(list, {}, &cri::ContainerEntry::id);
    }
    return list;
  });
}

Result<const FakeContainer*> FakeRuntime::FindRunning(const ContainerId& id) {
  const FakeContainer* container = Find(id);
  if (container == nullptr) return NoSuchContainer(id);
  if (container->state != InstanceState::kRunning) {
    return Error{fmt::format("container is in {} state", StateName(container->state))};
  }
  return container;
}

Task<Status> FakeRuntime::UpdateContainer(ContainerId id, cri::LinuxResources resources) {
  return Answer<Status>(About(Operation::kUpdateContainer, id), [this, id, resources]() -> Status {
    FakeContainer* container = Find(id);
    if (container == nullptr) return NoSuchContainer(id);
    cri::LinuxResources& has = container->config.resources;
    using Limits = cri::LinuxResources;
    for (const auto field : {&Limits::cpu_period, &Limits::cpu_quota, &Limits::cpu_shares, &Limits::memory_limit}) {
      if (resources.*field != 0) has.*field = resources.*field;
    }
    for (const auto field : {&Limits::cpus, &Limits::memory_nodes}) {
      if (!(resources.*field).empty()) has.*field = resources.*field;
    }
    return {};
  });
}

Task<Status> FakeRuntime::UpdateSandbox(SandboxId id, cri::LinuxResources /*overhead*/,
                                        cri::LinuxResources /*resources*/) {
  return Answer<Status>(About(Operation::kUpdateSandbox, id),
                        [] { return Error{"unknown method UpdatePodSandboxResources", Code::kUnimplemented}; });
}

Task<Status> FakeRuntime::ReopenLog(ContainerId id) {
  return Answer<Status>(About(Operation::kReopenLog, id), [this, id] {
    const auto running = FindRunning(id);
    return running ? Status() : running.error();
  });
}

Task<Result<cri::ExecOutput>> FakeRuntime::ExecSync(ContainerId id, std::vector<std::string> command, Seconds timeout) {
  return Serve<Result<cri::ExecOutput>>(About(Operation::kExecSync, id),
                                        [this, id, command = std::move(command), timeout](Duration takes) mutable {
                                          return Execute(id, std::move(command), timeout, takes);
                                        });
}

Task<Result<cri::ExecOutput>> FakeRuntime::Execute(ContainerId id, std::vector<std::string> command, Seconds timeout,
                                                   Duration takes) {
  co_await Sleep(loop_, takes);
  const auto running = FindRunning(id);
  if (!running) co_return running.error();
  if (!(*running)->process.alive) co_return Error{"failed to exec in container: cannot exec in a stopped state"};
  FakeExec run = exec ? exec(**running, command) : FakeExec{};
  if (run.takes == 0s) co_return std::move(run.output);
  const bool expires = timeout > 0s && run.takes > timeout;
  // The command dies with its container.
  if (co_await exits_.try_emplace(id, loop_).first->second.WaitFor(expires ? timeout : run.takes)) {
    co_return cri::ExecOutput{.exit_code = 137};
  }
  if (!expires) co_return std::move(run.output);
  co_return Error{fmt::format("failed to exec in container: timeout {} exceeded: context deadline exceeded",
                              FormatDuration(timeout)),
                  Code::kTimeout};
}

Task<Result<std::string>> FakeRuntime::OpenStream(cri::StreamRequest request) {
  return Answer<Result<std::string>>(About(OperationOf(request), request.container), [] {
    return Error{"the fake runtime has no streaming server", Code::kUnimplemented};
  });
}

Task<Result<cri::ContainerStats>> FakeRuntime::Stats(ContainerId id) {
  return Answer<Result<cri::ContainerStats>>(About(Operation::kStats, id), [this, id]() -> Result<cri::ContainerStats> {
    const auto running = FindRunning(id);
    if (!running) return running.error();
    return StatsOf(**running, loop_);
  });
}

Task<Result<std::vector<cri::ContainerStats>>> FakeRuntime::ListStats(PodUid pod) {
  return Answer<Result<std::vector<cri::ContainerStats>>>({Operation::kListStats, pod}, [this, pod] {
    std::vector<cri::ContainerStats> list;
    if (pod.empty()) {
      for (const auto& [id, container] : containers_) list.push_back(StatsOf(container, loop_));
    } else {
      for (const FakeContainer* container : ContainersOf(pod)) list.push_back(StatsOf(*container, loop_));
    }
    return list;
  });
}

}  // namespace podloop
