#pragma once

#include <memory>

#include "runtime/host/pod_jobs.h"
#include "runtime/spec/container_config.h"

namespace podloop {

// Keeps the /etc/hosts of running pods current.
class HostsFiles {
 public:
  HostsFiles(Loop& loop, PodJobs& jobs, std::shared_ptr<const HostFacts> host)
      : loop_(loop), jobs_(jobs), host_(std::move(host)) {}

  // From now until Forget, changes reach this pod.
  void Track(const PodUid& uid) { pods_.try_emplace(uid); }
  // Any names at all start the tracking too.
  void SetLocalNames(const PodUid& uid, std::vector<HostAlias> names);
  std::vector<HostAlias> LocalNamesOf(const PodUid& uid) const;
  void FollowNodesFile(PodPtr pod);
  void Forget(const PodUid& uid) { pods_.erase(uid); }

 private:
  using Lines = std::shared_ptr<const std::vector<HostAlias>>;
  struct Names {
    Lines wanted;
    bool writing = false;
  };

  Lines Shared(std::vector<HostAlias> names);
  Task<> WriteLocalNames(PodUid uid);
  Task<> WriteWhole(PodPtr pod);

  Loop& loop_;
  PodJobs& jobs_;
  std::shared_ptr<const HostFacts> host_;
  std::map<PodUid, Names> pods_;
  std::vector<Lines::weak_type> in_use_;  // Pods that are given the same share it.
  TaskGroup tasks_;
};

}  // namespace podloop
