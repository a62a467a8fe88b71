#pragma once

#include "agent/pod/job_tools.h"

namespace podloop {

// Carries out the jobs that configure and start one pod's sandbox and containers.
class StartRunner {
 public:
  StartRunner(const JobTools& tools, const PodState& state) : tools_(tools), state_(state) {}

  Task<JobResult> Configure(job::Configure job);
  Task<JobResult> RunSandbox(job::RunSandbox job);
  Task<JobResult> StartContainer(job::StartContainer job);
  // It is kept from one container to the next.
  void ForgetSandboxConfig() { sandbox_config_.reset(); }

 private:
  Task<Status> LoadSandboxConfig(int life, int attempt);
  Task<> AwaitSandboxTurn(job::Configs& configs);
  const Seat* FindSeat(const SandboxId& sandbox) const;
  Task<Result<InstanceRequest>> GetImages(job::Configure job, job::Configs configs);
  Task<Status> ConfigureContainer(job::Configure job, job::Configs& configs);
  void CountStart(const std::string& container, const Status& outcome);
  TrackedRuntime runtime() const { return tools_.RuntimeOf(state_.pod); }
  References& references() const { return tools_.ReferencesOf(*state_.pod); }

  const JobTools& tools_;
  const PodState& state_;
  std::shared_ptr<const cri::SandboxConfig> sandbox_config_;
};

}  // namespace podloop
