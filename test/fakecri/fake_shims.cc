// Shims: who shares one, and what its death or silence does to them.

#include "test/fakecri/serving.h"

namespace podloop {

std::string FakeRuntime::ShimFor(const cri::SandboxConfig& config, const SandboxId& id) const {
  const auto group = config.annotations.find("io.containerd.runc.v2.group");
  return shares_shims && group != config.annotations.end() ? group->second : id.value;
}

std::string FakeRuntime::ShimOf(const FakeCall& call) const {
  switch (call.operation) {
    case Operation::kStartContainer:
    case Operation::kStopContainer:
    case Operation::kUpdateContainer:
    case Operation::kExecSync:
    case Operation::kStats: {
      const auto found = containers_.find(ContainerId(call.target));
      return found != containers_.end() ? found->second.shim : "";
    }
    case Operation::kStopSandbox:
    case Operation::kSandboxStatus: {
      const auto found = sandboxes_.find(SandboxId(call.target));
      const bool needs_shim = call.verbose || call.operation == Operation::kStopSandbox;
      return needs_shim && found != sandboxes_.end() && found->second.ready ? found->second.shim : "";
    }
    default: return "";
  }
}

Task<> FakeRuntime::AwaitShim(std::string shim) {
  while (frozen_shims_.contains(shim) && loop_.Now() < frozen_shims_.at(shim))
    co_await thawed_.WaitUntil(frozen_shims_.at(shim));
}

void FakeRuntime::FreezeShim(const std::string& shim, Duration lasts) {
  frozen_shims_[shim] = loop_.Now() + lasts;
  thawed_.Notify();
}

void FakeRuntime::KillShim(const std::string& shim, bool leave_running) {
  if (frozen_shims_.erase(shim) > 0) thawed_.Notify();
  for (auto& [id, container] : containers_) {
    if (container.shim != shim || !container.process.alive) continue;
    if (!leave_running || container.starting) {
      ExitContainer(id, 255);
      continue;
    }
    container.finished_at = loop_.WallNow();
    container.exit_code = 255;
    container.reason = "Error";
    ReportExit(container);
  }
  for (const auto& [id, sandbox] : sandboxes_) {
    if (sandbox.shim == shim) KillSandbox(id);
  }
}

Task<Status> FakeRuntime::KillRemains(std::string id) {
  co_await Sleep(loop_, latency);
  if (FakeContainer* container = Find(ContainerId(id)); container != nullptr && container->process.alive) {
    *container->process.exit_code = 137;
    EndProcess(container->process);
    Tell(FakeChange::Kind::kExited, *container);
    // It then looks again, to see that nothing is left.
    co_await Sleep(loop_, 5ms);
  }
  co_return {};
}

}  // namespace podloop
