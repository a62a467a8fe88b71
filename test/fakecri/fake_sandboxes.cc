#include <fmt/core.h>

#include "test/fakecri/serving.h"

namespace podloop {
namespace {

Error NoSuchSandbox(const SandboxId& id) {
  return {fmt::format("an error occurred when try to find sandbox \"{}\": not found", id.value), Code::kNotFound};
}

bool OnHostNetwork(const cri::SandboxConfig& config) {
  return config.security.namespaces.network == cri::NamespaceMode::kNode;
}

cri::SandboxEntry EntryOf(const FakeSandbox& sandbox) {
  const auto source = sandbox.config.annotations.find(cri::kSourceAnnotation);
  return {sandbox.id, sandbox.config.metadata, sandbox.ready,
          source == sandbox.config.annotations.end() ? "" : source->second};
}

}  // namespace

Task<Result<SandboxId>> FakeRuntime::RunSandbox(cri::SandboxConfig config) {
  FakeCall call{Operation::kRunSandbox, config.metadata.uid, config.metadata.name};
  return Serve<Result<SandboxId>>(std::move(call), [this, config = std::move(config)](Duration takes) mutable {
    return MakeSandbox(std::move(config), takes);
  });
}

Task<Result<SandboxId>> FakeRuntime::MakeSandbox(cri::SandboxConfig config, Duration takes) {
  const SandboxId id(NewId());
  const std::string wanted = ReservedName(config.metadata, config.metadata.attempt);
  if (const SandboxId holder(HolderOf(wanted)); is_crio() && Find(holder) != nullptr) co_return holder;
  Reservation name(*this, wanted, id.value);
  if (!name) co_return name.Conflict("sandbox");
  co_await Sleep(loop_, takes);
  std::string shim = ShimFor(config, id);
  if (frozen_shims_.contains(shim)) co_await AwaitShim(shim);
  if (!network_ready && !OnHostNetwork(config)) {
    co_return Error{fmt::format("failed to setup network for sandbox \"{}\": cni plugin not initialized", id.value)};
  }
  name.Keep();
  FakeSandbox& sandbox = sandboxes_[id] = {.id = id, .config = std::move(config), .process = NewProcess()};
  sandbox.shim = std::move(shim);
  // On loopback, so that a probe of a pod that does not exist never leaves the machine.
  if (!OnHostNetwork(sandbox.config)) {
    sandbox.ip = fmt::format("127.{}.{}.{}", 1 + serial_ / 62'500 % 250, serial_ / 250 % 250, 1 + serial_ % 250);
  }
  pods_[sandbox.config.metadata.uid].sandboxes.push_back(id);
  if (on_change) on_change({FakeChange::Kind::kStarted, sandbox, nullptr});
  Emit(sandbox.config.metadata.uid, id.value);
  co_return id;
}

void FakeRuntime::KillSandbox(const SandboxId& id) {
  FakeSandbox* sandbox = Find(id);
  if (sandbox == nullptr || !sandbox->process.alive) return;
  EndProcess(sandbox->process);
  if (on_change) on_change({FakeChange::Kind::kExited, *sandbox, nullptr});
  if (exit_lag == 0s) return ReportExit(*sandbox);
  sandbox->next_step = std::make_unique<Timer>(loop_, [this, sandbox] { ReportExit(*sandbox); });
  sandbox->next_step->Start(exit_lag);
}

void FakeRuntime::ReportExit(FakeSandbox& sandbox) {
  if (std::exchange(sandbox.ready, false)) Emit(sandbox.config.metadata.uid, sandbox.id.value);
}

Task<Status> FakeRuntime::StopSandbox(SandboxId id) {
  return Serve<Status>(About(Operation::kStopSandbox, id),
                       [this, id](Duration takes) { return EndSandbox(id, Operation::kStopSandbox, takes); });
}

Task<Status> FakeRuntime::RemoveSandbox(SandboxId id) {
  return Serve<Status>(About(Operation::kRemoveSandbox, id),
                       [this, id](Duration takes) { return EndSandbox(id, Operation::kRemoveSandbox, takes); });
}

Task<Status> FakeRuntime::EndSandbox(SandboxId id, Operation by, Duration takes) {
  co_await Sleep(loop_, takes);
  FakeSandbox* sandbox = Find(id);
  if (sandbox == nullptr) co_return by == Operation::kStopSandbox ? NoSuchSandbox(id) : Status();
  const PodUid pod = sandbox->config.metadata.uid;
  std::vector<ContainerId> members = pods_[pod].containers;
  std::erase_if(members, [&](const ContainerId& member) { return Find(member)->sandbox != id; });

  for (const ContainerId& member : members) {
    if (!Find(member)->starting) Kill(*Find(member), by);
  }
  if (sandbox->process.alive && on_change) on_change({FakeChange::Kind::kStopAsked, *sandbox, nullptr, by});
  KillSandbox(id);
  ReportExit(*sandbox);
  sandbox->ip.clear();
  if (by == Operation::kStopSandbox) co_return Status();

  for (const ContainerId& member : members) {
    if (const Status erased = Erase(member); !erased) co_return erased;
  }
  names_.erase(ReservedName(sandbox->config.metadata, sandbox->config.metadata.attempt));
  sandboxes_.erase(id);
  std::erase(pods_[pod].sandboxes, id);
  if (pods_[pod].sandboxes.empty()) pods_.erase(pod);
  Emit(pod, id.value);
  co_return Status();
}

Task<Result<cri::SandboxStatus>> FakeRuntime::SandboxStatus(SandboxId id, bool verbose) {
  using Reply = Result<cri::SandboxStatus>;
  FakeCall call = About(Operation::kSandboxStatus, id);
  call.verbose = verbose;
  return Answer<Reply>(std::move(call), [this, id, verbose]() -> Reply {
    const FakeSandbox* sandbox = Find(id);
    if (sandbox == nullptr) return NoSuchSandbox(id);
    cri::SandboxStatus status{.id = id,
                              .metadata = sandbox->config.metadata,
                              .ready = sandbox->ready,
                              .host_network = OnHostNetwork(sandbox->config),
                              .labels = sandbox->config.labels,
                              .annotations = sandbox->config.annotations};
    if (!sandbox->ip.empty()) status.ips = {sandbox->ip};
    if (verbose && sandbox->ready && !is_crio()) status.pid = sandbox->process.pid;
    if (verbose) status.info = InfoOf(id.value, status.pid);
    return status;
  });
}

Task<Result<std::vector<cri::SandboxEntry>>> FakeRuntime::ListSandboxes(PodUid pod) {
  return Answer<Result<std::vector<cri::SandboxEntry>>>({Operation::kListSandboxes, pod}, [this, pod] {
    std::vector<cri::SandboxEntry> list;
    if (pod.empty()) {
      for (const auto& [id, sandbox] : sandboxes_) list.push_back(EntryOf(sandbox));
    } else {
      for (const FakeSandbox* sandbox : SandboxesOf(pod)) list.push_back(EntryOf(*sandbox));
      std::ranges::sort(list, {}, &cri::SandboxEntry::id);
    }
    return list;
  });
}

}  // namespace podloop
