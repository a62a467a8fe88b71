#pragma once

#include <functional>
#include <string>
#include <vector>

#include "agent/resources/holdings.h"
#include "api/pod.h"
#include "base/broadcast.h"
#include "base/loop/task.h"
#include "runtime/container_edits.h"

namespace podloop {

// What a reservation is for.
enum class Occasion {
  kNewSandbox,   // Nothing of the pod runs, so what it holds may be exchanged.
  kLiveSandbox,  // It may be using what it holds, as after a restart of the agent.
};

// Gives pods something of the node that two must not have at once, or that must be given back: devices, claims, ids,
// CPUs.
//
// A pod keeps what it holds through restarts, new sandboxes, reboots and an eviction that it comes back from. It is
// released once the pod has stopped for good or is refused, and by housekeeping if the pod has gone. For one pod,
// Reserve and Release never overlap. Every task needs a deadline of its own. A failed one is tried again after a
// back-off; the pod shows its Error, which should have a reason and name the driver and the call.
class Allocator {
 public:
  virtual ~Allocator() = default;

  // These two are asked at each step of every pod, so they must be cheap.
  virtual bool IsNeededBy(const Pod& pod) const = 0;
  // True from before the first call that may take something until Release has succeeded, also for a later agent.
  virtual bool Holds(const PodUid& uid) const = 0;
  virtual std::vector<PodUid> Holders() const = 0;

  // Takes what the pod lacks, and succeeds only when that is on disk. Nothing of the pod is started until then. It is
  // called before each sandbox, and once by each agent that finds the pod running. It is cancelled if the pod is to
  // stop. kUnexpectedAdmissionError, kTopologyAffinityError and kSmtAlignmentError fail a cluster's pod that has never
  // run.
  virtual Task<Status> Reserve(PodPtr pod, Occasion occasion) = 0;
  // Before each creation of a container, after Reserve has succeeded. It may be cancelled.
  virtual Task<Status> BeforeCreate(PodPtr /*pod*/, std::string /*container*/) { co_return {}; }
  // Adds what the container needs to use its share.
  virtual void Edit(const Pod& pod, const Container& container, cri::ContainerEdits& edits) const = 0;
  virtual void EditSandbox(const Pod& /*pod*/, cri::SandboxConfig& /*config*/) const {}
  // Nothing of the pod runs, and its spec may be unknown. Only the agent's end cancels it. A cluster's pod is not
  // deleted at the API server while Holds is true.
  virtual Task<Status> Release(PodUid uid) = 0;

  // Adds the container's share, for its status and the pod-resources API. Asked only while Holds is true.
  virtual void Describe(const Pod& pod, const Container& container, Holdings& holdings) const = 0;
  // Adds all that pods could be given, free or not.
  virtual void DescribeAllocatable(Holdings& /*holdings*/) const {}
  // The call that the pod waits for, such as "waiting for Allocate of device plugin example.com/gpu"; or empty.
  virtual std::string Activity(const PodUid& uid) const = 0;

  [[nodiscard]] Subscription OnChange(std::function<void(const PodUid&)> listener) {
    return changes_.Subscribe(std::move(listener));
  }

 protected:
  // Has the pod's status made anew, and what has failed for it tried again at once. Nothing is called back inside it.
  void Changed(const PodUid& uid) { changes_.Send(uid); }

 private:
  Broadcast<const PodUid&> changes_;
};

}  // namespace podloop
