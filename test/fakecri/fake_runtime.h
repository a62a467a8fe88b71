#pragma once

#include "base/loop/async.h"
#include "runtime/pleg/process_watcher.h"
#include "runtime/runtime.h"
#include "test/fakecri/fake_types.h"

namespace podloop {

// A runtime with no containers, as strict as containerd 1.6; the contract test holds it to that. Work that has begun
// is finished even if the caller is cancelled, except a start. It must outlive its callers' tasks. Hooks must not call
// back into it.
class FakeRuntime final : public Runtime, public ProcessWatcher {
 public:
  explicit FakeRuntime(Loop& loop);

  // Asked as each container starts. Unset: it runs until it is stopped.
  std::function<FakeBehaviour(const FakeContainer&)> behaviour;
  // Unset: every command succeeds at once.
  std::function<FakeExec(const FakeContainer&, const std::vector<std::string>& command)> exec;
  // Asked for every call that arrives while the runtime is up.
  std::function<FakeFault(const FakeCall&)> fault;
  // Whether a pull succeeds. Unset: any image can be pulled.
  std::function<Status(const std::string& image, const std::optional<cri::Credentials>&)> registry;
  // Asked for each event, which is delivered once after each delay; none drops it. Unset: once, at once.
  std::function<std::vector<Duration>()> event_delays;
  // The JSON in the verbose status of a sandbox or container. Unset: just the pid.
  std::function<std::string(const std::string& id)> verbose_info;
  std::function<void(const FakeChange&)> on_change;

  FakeDialect dialect = FakeDialect::kContainerd;
  Duration latency = 1ms;   // Of every call.
  Duration exit_lag = 0ms;  // From a process's death until the runtime reports it.
  bool has_events = false;  // As containerd 1.6.
  bool has_pidfds = true;
  bool pidfds_give_exit_codes = true;  // As from Linux 6.15.
  bool crashes_leave_debris = false;
  bool network_ready = true;
  bool shares_shims = false;                  // It lets the group annotation through.
  std::optional<CgroupDriver> cgroup_driver;  // Unset: RuntimeConfig is unimplemented.
  std::vector<cri::RuntimeHandler> handlers;
  std::string sandbox_image = "registry.test/pause:1";
  std::string image_mountpoint = "/";

  // These two do nothing to a process that is not alive. The containers of a dead sandbox run on.
  void ExitContainer(const ContainerId& id, int code, std::string reason = "");
  void KillSandbox(const SandboxId& id);
  // Its sandboxes die, and its containers are reported to have exited with 255. With `leave_running`, as on containerd
  // 2, their processes run on.
  void KillShim(const std::string& shim, bool leave_running);
  // Calls that need a frozen shim are not answered until it thaws or dies.
  void FreezeShim(const std::string& shim, Duration lasts);
  // Going down abandons the work under way and fails every call with kUnavailable. Processes run on.
  void SetUp(bool up);
  // The runtime will never know how the containers ended whose exits it has yet to report. Returns them.
  std::vector<ContainerId> LoseExitCodes();
  // Every process is dead, and reported so with exit code 255. The runtime is up afterwards.
  void Reboot();
  // A reboot that also loses every sandbox and container. Images stay.
  void Wipe();
  // Imports an image, or moves the name to new content. The result can be edited.
  cri::Image& AddImage(std::string_view name);
  void DropImage(const std::string& name_or_id);

  bool up() const { return up_; }
  const std::map<SandboxId, FakeSandbox>& sandboxes() const { return sandboxes_; }
  const std::map<ContainerId, FakeContainer>& containers() const { return containers_; }
  const std::map<std::string, cri::Image>& images() const { return images_; }  // By id.
  // Oldest first.
  std::vector<const FakeSandbox*> SandboxesOf(const PodUid& pod) const;
  std::vector<const FakeContainer*> ContainersOf(const PodUid& pod) const;
  // The newest instance whose process is alive, or null.
  const FakeContainer* FindAlive(const PodUid& pod, std::string_view container) const;
  const cri::Image* FindImage(const std::string& name_or_id) const;
  uint64_t calls(Operation operation) const { return calls_[static_cast<size_t>(operation)]; }
  // The calls that change something, and whose callers still wait.
  const std::list<FakeCall>& awaited_changes() const { return awaited_changes_; }
  const std::string& pod_cidr() const { return pod_cidr_; }

  ProcessWatch Watch(int pid, std::string_view id, OnExit on_exit) override;
  Task<Status> KillRemains(std::string id) override;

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
  class Reservation;
  class AwaitedCall;
  struct Holdings {
    std::vector<SandboxId> sandboxes;
    std::vector<ContainerId> containers;
  };

  // Each call goes through one of these. Serve hands `work` the time it is to take; Answer waits, then calls it.
  template <class T, class Work>
  Task<T> Serve(FakeCall call, Work work);
  template <class T, class Work>
  Task<T> Answer(FakeCall call, Work work);
  FakeCall About(Operation operation, const SandboxId& id) const;
  FakeCall About(Operation operation, const ContainerId& id) const;

  Task<Result<SandboxId>> MakeSandbox(cri::SandboxConfig config, Duration takes);
  Task<Status> EndSandbox(SandboxId id, Operation by, Duration takes);
  Task<Result<ContainerId>> MakeContainer(SandboxId sandbox, cri::ContainerConfig config, std::string shim,
                                          Duration takes);
  Task<Status> Launch(ContainerId id, std::weak_ptr<void> caller, Duration takes);
  void ReportStart(FakeContainer& container);
  Task<Status> Terminate(ContainerId id, Seconds grace, Duration takes);
  Task<Result<cri::ExecOutput>> Execute(ContainerId id, std::vector<std::string> command, Seconds timeout,
                                        Duration takes);
  Task<> Deliver(PodUid pod, ContainerId id, Duration delay);

  std::string ShimFor(const cri::SandboxConfig& config, const SandboxId& id) const;
  // The shim that the call goes through; empty if it needs none.
  std::string ShimOf(const FakeCall& call) const;
  Task<> AwaitShim(std::string shim);

  FakeContainer* Find(const ContainerId& id);
  FakeSandbox* Find(const SandboxId& id);
  Result<const FakeContainer*> FindRunning(const ContainerId& id);
  Status FailStart(FakeContainer& container, const std::string& message);
  void ExitAfter(FakeContainer& container, Duration delay, int code, std::string reason);
  void Kill(FakeContainer& container, Operation by);
  void ReportExit(FakeContainer& container);
  void ReportExit(FakeSandbox& sandbox);
  Status Erase(const ContainerId& id);
  void Tell(FakeChange::Kind kind, const FakeContainer& container, std::optional<Operation> by = {},
            Seconds grace = {});
  void Emit(const PodUid& pod, const std::string& id);
  void EndProcess(FakeProcess& process);
  FakeProcess NewProcess();
  std::string InfoOf(const std::string& id, int pid) const;
  std::string NewId();
  bool is_crio() const { return dialect == FakeDialect::kCrio; }
  // The id that holds a name, whose sandbox or container may still be in the making. Empty if it is free.
  std::string HolderOf(const std::string& name) const;

  Loop& loop_;
  bool up_ = true;
  uint64_t serial_ = 0;
  std::map<SandboxId, FakeSandbox> sandboxes_;
  std::map<ContainerId, FakeContainer> containers_;
  std::map<PodUid, Holdings> pods_;
  std::map<std::string, std::string> names_;  // Who holds each reserved name.
  std::map<std::string, cri::Image> images_;
  std::map<std::string, std::string> image_ids_;  // By canonical name.
  std::string pod_cidr_;
  std::array<uint64_t, kOperations.size()> calls_{};
  std::list<FakeCall> awaited_changes_;
  std::shared_ptr<void> detached_caller_ = std::make_shared<bool>();
  Broadcast<PodUid, ContainerId> events_;
  std::map<ContainerId, Condition> exits_;  // For the stops that wait.
  Condition went_down_;
  std::map<std::string, TimePoint> frozen_shims_;  // Until when.
  Condition thawed_{loop_};
  TaskGroup work_;
};

}  // namespace podloop
