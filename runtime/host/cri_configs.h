#pragma once

#include <memory>
#include <set>

#include "runtime/host/hosts_files.h"
#include "runtime/host/set_ups.h"
#include "runtime/runtime_health.h"
#include "runtime/spec/dns.h"

namespace podloop {

// Gathers what the pure functions of runtime/spec need, and makes the files that their configurations name.
class CriConfigs {
 public:
  struct Parts {
    const NodeFacts& node;
    std::shared_ptr<const HostFacts> host;
    const RuntimeHealth& health;
    NodeCgroups& node_cgroups;
    PodJobs& jobs;
    SetUps& set_ups;
    const HostsFiles& hosts_files;
    Recorder& recorder;
  };

  explicit CriConfigs(Parts parts) : parts_(std::move(parts)) {}

  Task<Result<cri::SandboxConfig>> ForSandbox(PodPtr pod, References& references, int attempt);
  Task<Result<cri::ContainerConfig>> ForContainer(PodPtr pod, References& references, InstanceRequest request);
  void Forget(const PodUid& uid) { warned_of_dns_.erase(uid); }

 private:
  void WarnOfDns(const Pod& pod, const PodDns& dns);
  Task<Result<Resolved>> Resolve(PodPtr pod, References& references, const Container& container);

  Parts parts_;
  std::set<PodUid> warned_of_dns_;
};

}  // namespace podloop
