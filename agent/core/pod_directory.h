#pragma once

#include <map>
#include <optional>
#include <vector>

#include "api/observed.h"
#include "api/pod.h"
#include "base/result.h"
#include "base/task.h"

namespace podloop {

// Why a pod is refused or ended by the node.
struct Verdict {
  std::string reason;
  std::string message;
  bool operator==(const Verdict&) const = default;
};

enum class PodStage {
  kObserving,  // The runtime has not answered about it yet, so it has no status.
  kQueued,     // A static pod, behind an earlier version that is still stopping.
  kSyncing,
  kStopping,
  kFinished,  // It has ended and stays as it is.
  kRemoving,
};

// What keeps a pod or one of its containers from starting.
struct Obstacle {
  // A waiting reason such as CrashLoopBackOff or ErrImagePull; for a whole pod, FailedMount, NetworkNotReady,
  // FailedCreatePodSandBox, FailedCreatePodContainer, FailedKillPod, FailedSync or UnsupportedField.
  std::string reason;
  std::string message;
  std::optional<TimePoint> retry_at;
  bool operator==(const Obstacle&) const = default;
};

// A look at one pod's worker. Its pointers last until the loop next turns.
struct PodView {
  PodPtr pod;
  bool wanted = true;  // False once its source has dropped it.
  PodStage stage = PodStage::kObserving;
  const PodStatus* status = nullptr;  // Null while kObserving.
  const ObservedPod* observed = nullptr;
  std::string activity;  // The step under way, such as `pulling image "x"`; empty when idle.
  std::optional<Obstacle> obstacle;
  std::map<std::string, Obstacle> container_obstacles;
};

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
  virtual std::optional<Verdict> WouldRefuse(const Pod& pod) const = 0;

  // Runs the pod again from its first init container, in a new sandbox and with no back-off. Volumes are kept.
  // On return its status no longer shows the earlier run as Ready or finished. A cluster pod needs policy Always.
  virtual Task<Status> Restart(PodUid uid, std::string why) = 0;
  // Stops the pod for good, as Failed, and waits until its volumes are released.
  virtual Task<> Evict(PodUid uid, Verdict verdict, Seconds grace) = 0;
  // Stops the pod because the machine is going down, and waits. A static pod runs again when the agent next starts.
  virtual Task<> StopForShutdown(PodUid uid, Seconds grace) = 0;
};

}  // namespace podloop
