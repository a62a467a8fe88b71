#pragma once

#include <optional>
#include <vector>

#include "base/loop/task.h"
#include "status/pod_view.h"

namespace podloop {

// Something on the node that no source asks for and that podloop leaves alone.
struct Leftover {
  PodUid uid;
  std::string name;  // namespace/name; empty for a bare folder.
  std::string why;
};

// The pods of this node, for the parts that report on them or act on them from outside the loop.
class PodDirectory {
 public:
  virtual ~PodDirectory() = default;

  virtual std::vector<PodUid> Uids() const = 0;
  virtual std::optional<PodView> Find(const PodUid& uid) const = 0;
  virtual std::vector<Leftover> Leftovers() const = 0;
  // What admission would say if `pod` took its namesake's place now.
  virtual std::optional<Cause> WouldRefuse(const Pod& pod) const = 0;

  // Runs the pod again from its first init container, in a new sandbox and with no back-off. Volumes are kept.
  // On success that is on disk, and the status no longer shows the earlier run as Ready or finished. A cluster pod
  // needs policy Always, and an app's job must not have succeeded. A stopped pod is started.
  virtual Task<Status> Restart(PodUid uid, std::string why) = 0;
  // Stops a static pod gracefully and keeps it so, with its volumes and logs, until Start. On success the order is on
  // disk; PodView::IsStopped says when nothing runs any more. kInvalid for a cluster's pod and for one that has ended.
  virtual Task<Status> Stop(PodUid uid) = 0;
  // Ends a Stop, and does nothing to a pod that is under none. On success that is on disk.
  virtual Task<Status> Start(PodUid uid) = 0;
  // Stops the pod, and waits until its containers and volumes are gone. A static pod that may restart comes back after
  // `least_back_off` or more. Any other is Failed, unless it had ended.
  virtual Task<> Evict(PodUid uid, Cause cause, Seconds grace, Duration least_back_off) = 0;
  // Stops the pod because the machine is going down, and waits. A static pod goes on afterwards, as its policy allows.
  virtual Task<> StopForShutdown(PodUid uid, Seconds grace) = 0;
};

}  // namespace podloop
