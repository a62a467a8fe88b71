#pragma once

#include <map>
#include <set>

#include "runtime/groups/placement.h"
#include "runtime/pleg/exit_watches.h"

namespace podloop {

// Reads one pod from the runtime. It asks for the status only of what the lists show to be new or changed.
class PodObserver {
 public:
  PodObserver(const PlegTools& tools, PodUid uid) : tools_(tools), uid_(std::move(uid)), exits_(tools, uid_) {}

  // `runtime` is the pod's own view.
  Task<Status> Observe(Runtime& runtime);
  void MarkStale() { stale_ = true; }

  bool is_stale() const { return stale_; }
  const ObservedPod& known() const { return known_; }
  ExitWatches& exits() { return exits_; }
  const ExitWatches& exits() const { return exits_; }
  // Null if the sandbox has a shim of its own.
  const Seat* FindSeat(const SandboxId& sandbox) const;
  // The container's sandbox, if that shares its shim.
  const SandboxId* GroupedSandboxOf(const ContainerId& id) const;

 private:
  Task<Result<ObservedPod>> Read(Runtime& runtime);
  Task<Result<std::vector<ObservedSandbox>>> ReadSandboxes(Runtime& runtime);
  Task<Result<std::vector<Instance>>> ReadInstances(Runtime& runtime);
  Task<Status> KillRemains(const std::vector<Instance>& instances);
  Task<> PollForOomKill(ContainerId id);

  const PlegTools& tools_;
  PodUid uid_;
  ObservedPod known_;
  bool stale_ = true;
  std::set<ContainerId> late_oom_kills_;
  std::map<SandboxId, Seat> seats_;
  ExitWatches exits_;
  TaskGroup polls_;
};

}  // namespace podloop
