#pragma once

#include <map>

#include "api/ids.h"
#include "api/pod.h"
#include "base/broadcast.h"
#include "base/loop/loop.h"

namespace podloop {

// Holds the status of each pod that the runtime has been asked about, and tells its readers of every change.
class StatusManager {
 public:
  struct Entry {
    PodPtr pod;
    PodStatus status;
    // Its containers have stopped for good, and its volumes and cgroup are released.
    bool finished = false;
    bool holding = false;  // It has devices or claims that it must give back.
    // It is about to be stopped as a whole, so no Service may send it anything new.
    bool leaving = false;
  };

  explicit StatusManager(Loop& loop) : loop_(loop) {}

  // Fills in transition times and the start time, from the last status or else from `earlier`.
  void SetPodStatus(PodPtr pod, PodStatus status, const PodStatus* earlier = nullptr);
  // These two ignore an unknown pod and an instance that is not the current, running one.
  void SetContainerReadiness(const PodUid& uid, const ContainerId& id, bool ready);
  void SetContainerStartup(const PodUid& uid, const ContainerId& id, bool started);
  void SetFinished(const PodUid& uid, bool finished);
  void SetHolding(const PodUid& uid, bool holding);
  void SetLeaving(const PodUid& uid, bool leaving);
  void Remove(const PodUid& uid);

  const Entry* Find(const PodUid& uid) const;
  const std::map<PodUid, Entry>& entries() const { return entries_; }
  // Called after each change and after a removal. A listener must not change a status.
  [[nodiscard]] Subscription OnChange(std::function<void(const PodUid&)> listener) {
    return changes_.Subscribe(std::move(listener));
  }

 private:
  void SetContainerFlag(const PodUid& uid, const ContainerId& id, bool ContainerStatus::* flag, bool value);

  Loop& loop_;
  std::map<PodUid, Entry> entries_;
  Broadcast<const PodUid&> changes_;
};

}  // namespace podloop
