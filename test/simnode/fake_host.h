#pragma once

#include <map>
#include <set>

#include "base/loop/async.h"
#include "runtime/pod_host.h"

namespace podloop {

// Pod folders, volumes and logs in memory. Like a disk, it outlasts the agent.
class FakeHost final : public PodHost {
 public:
  struct Folder {
    bool has_volumes = false;
    std::optional<Size> cgroup;
    std::map<std::string, std::set<int>> logs;  // The attempts of each container.
  };

  explicit FakeHost(Loop& loop) : loop_(loop) {}

  Task<Status> Prepare(PodPtr pod, References& references) override;
  Task<Result<cri::SandboxConfig>> SandboxConfig(PodPtr pod, References& references, int attempt) override;
  Task<Result<cri::ContainerConfig>> ContainerConfig(PodPtr pod, References& references,
                                                     InstanceRequest request) override;
  cri::LinuxResources ResourcesOf(const Pod& pod, const Container& container) const override;
  Task<Status> WidenCgroup(PodPtr pod) override;
  Task<Status> FitCgroup(PodPtr pod) override;
  Task<> LinkLog(PodPtr /*pod*/, Instance /*instance*/) override { co_return; }
  Task<std::string> TerminationMessage(PodPtr pod, Instance instance) override;
  Task<> RemoveInstanceFiles(PodPtr pod, Instance instance) override;
  Task<Status> Release(PodUid uid) override;
  Task<Status> Remove(PodUid uid) override;
  Task<Result<std::vector<PodUid>>> ListPods() override;

  std::map<PodUid, Folder> folders;
  std::optional<Error> prepare_error;
  std::optional<Error> release_error;
  Duration prepare_delay{};
  std::map<PodUid, int64_t> memory_in_use;
  std::set<PodUid> mounted;  // Folders that hold somebody else's mount.
  std::string termination_message;
  // The volume drivers' share of Prepare, and of Release and Remove.
  std::function<Task<Status>(PodPtr)> set_up_by_drivers;
  std::function<Task<Status>(PodUid)> tear_down_by_drivers;
  // Called before volumes go; `whole` if the folder goes too.
  std::function<void(const PodUid&, bool whole)> on_delete;

 private:
  Loop& loop_;
};

// For pods that refer to nothing.
class NoReferences final : public References {
 public:
  Task<Result<DataPtr>> Data(PodPtr /*pod*/, DataKind /*kind*/, std::string name) override {
    co_return Error{name + " not found", Code::kNotFound};
  }
  Task<Result<std::string>> Token(PodPtr /*pod*/, TokenProjection /*token*/) override { co_return Error{"no tokens"}; }
  Task<Result<BoundVolume>> Claim(PodPtr /*pod*/, ClaimVolume /*claim*/) override { co_return Error{"no claims"}; }
  Task<Result<StringMap>> ServiceVariables(PodPtr /*pod*/) override { co_return StringMap(); }
  Task<Result<std::string>> RuntimeHandler(PodPtr /*pod*/) override { co_return std::string(); }
};

}  // namespace podloop
