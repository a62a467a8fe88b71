#pragma once

// The stages of one pod's lifecycle. next.cc has the arrows, and docs/internals/architecture.md the diagram.

#include <memory>
#include <variant>
#include <vector>

#include "agent/pod/inputs.h"
#include "status/pod_view.h"

namespace podloop::stage {

// The runtime has not answered yet. Requests wait, since they would otherwise be applied to a guess.
struct Observing {
  std::vector<Input> requests;
};
// Nothing of this life runs. It waits for its turn, for the back-off after an eviction, or to be unparked.
struct Queued {
  bool operator==(const Queued&) const = default;
};
// A static pod that the node has no place for. It shows as Failed, and goes on in the same life once admitted.
struct Refused {
  Cause cause;
};
struct Running {};
struct Stopping {
  StopPurpose purpose = StopPurpose::kForGood;
  std::optional<Cause> cause{};    // Set if the node ends it.
  std::optional<Seconds> grace{};  // A limit on the pod's own.
  bool refused = false;
  bool operator==(const Stopping&) const = default;

  bool EndsTheLife() const { return purpose >= StopPurpose::kForGood; }
};
// Nothing runs after a stop for relief. Its containers, logs and volumes are being removed.
struct Evicted {};
// Nothing runs, and the end is on its way to disk. It is not shown before it is there.
struct Stopped {
  PodEnd end;
};
// The phase is final for this life. Its volumes and cgroup are being released.
struct Ended {
  PodEnd end;
  bool operator==(const Ended&) const = default;
};
struct Released {
  PodEnd end;
};
// It goes through even if the pod is wanted again, since the volumes may be half gone.
struct Removing {
  std::optional<PodEnd> end;  // One that was removed while it ran, and would run again on its return, has none.
  bool operator==(const Removing&) const = default;
};
struct Removed {
  std::optional<PodEnd> end;
};

}  // namespace podloop::stage

namespace podloop {

using Stage =
    std::variant<stage::Observing, stage::Queued, stage::Refused, stage::Running, stage::Stopping, stage::Evicted,
                 stage::Stopped, stage::Ended, stage::Released, stage::Removing, stage::Removed>;

}  // namespace podloop
