#pragma once

#include "base/rpc/client.h"
#include "runtime/cri/detached_start.h"
#include "runtime/operation.h"
#include "runtime/runtime.h"

namespace podloop {

namespace wire {
template <class Request, class Reply>
struct Method;
}

// The path in unix://<path>.
std::string SocketPathOf(std::string_view endpoint);

// CRI v1 over gRPC. It connects on first use and again whenever it must, and tells the runtime each call's deadline.
class CriClient final : public Runtime {
 public:
  CriClient(UvLoop& loop, const RuntimeSettings& settings, rpc::ServerCheck check = {});

  Task<Result<cri::Version>> Version() override;
  Task<Result<cri::RuntimeStatus>> RuntimeStatus(bool verbose) override;
  Task<Result<CgroupDriver>> RuntimeConfig() override;
  Task<Status> UpdatePodCidr(std::string cidr) override;
  Task<Status> WatchEvents(std::function<void(PodUid, ContainerId)> on_event) override;
  Task<Result<SandboxId>> RunSandbox(cri::SandboxConfig config) override;
  Task<Status> StopSandbox(SandboxId id) override;
  Task<Status> RemoveSandbox(SandboxId id) override;
  Task<Result<cri::SandboxStatus>> SandboxStatus(SandboxId id, bool verbose) override;
  Task<Result<std::vector<cri::SandboxEntry>>> ListSandboxes(PodUid pod) override;
  Task<Result<ContainerId>> CreateContainer(SandboxId sandbox, cri::ContainerConfig config,
                                            cri::SandboxConfig sandbox_config) override;
  Task<Status> StartContainer(ContainerId id, cri::Caller caller = cri::Caller::kAgent) override;
  Task<Status> StopContainer(ContainerId id, Seconds grace) override;
  Task<Status> RemoveContainer(ContainerId id) override;
  Task<Result<cri::ContainerStatus>> ContainerStatus(ContainerId id, bool verbose) override;
  Task<Result<std::vector<cri::ContainerEntry>>> ListContainers(PodUid pod) override;
  Task<Status> UpdateContainer(ContainerId id, cri::LinuxResources resources) override;
  Task<Status> UpdateSandbox(SandboxId id, cri::LinuxResources overhead, cri::LinuxResources resources) override;
  Task<Status> ReopenLog(ContainerId id) override;
  Task<Result<cri::ExecOutput>> ExecSync(ContainerId id, std::vector<std::string> command, Seconds timeout) override;
  Task<Result<std::string>> OpenStream(cri::StreamRequest request) override;
  Task<Result<cri::ContainerStats>> Stats(ContainerId id) override;
  Task<Result<std::vector<cri::ContainerStats>>> ListStats(PodUid pod) override;
  Task<Result<cri::Image>> ImageStatus(std::string image) override;
  Task<Result<std::vector<cri::Image>>> ListImages() override;
  Task<Result<std::string>> PullImage(std::string image, std::optional<cri::Credentials> credentials,
                                      std::optional<cri::SandboxConfig> sandbox_config) override;
  Task<Status> RemoveImage(std::string image) override;
  Task<Result<cri::ImageFilesystem>> ImageFilesystem() override;

 private:
  template <class Request, class Reply, class T>
  Task<T> Call(wire::Method<Request, Reply> method, const std::type_identity_t<Request>& request,
               T (*decode)(const Reply&), Seconds asked_wait = 0s);

  DetachedStarts detached_;
  Duration request_timeout_;
  rpc::Client runtime_service_;
  std::optional<rpc::Client> image_service_;  // Only if it has a socket of its own.
};

}  // namespace podloop
