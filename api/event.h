#pragma once

#include <optional>
#include <string>

#include "api/observed.h"
#include "api/pod.h"
#include "base/broadcast.h"

namespace podloop {

// Something that happened to a pod or to the node. The text must hold no env value and no Secret.
struct Event {
  enum class Kind {
    kNormal,  // These two are Kubernetes Events, with the kubelet's reasons.
    kWarning,
    kManifest,  // The rest are for the local timeline only.
    kPleg,
    kProbe,
    kPlan,
    kCall,
  };
  Kind kind = Kind::kNormal;
  std::string reason;
  std::string message;
  std::string container{};
  Duration took{};                          // For kCall.
  std::optional<ProbeKind> failed_probe{};  // Set if it tells of a run of that probe that did not pass.
  std::string app{};                        // Set for what happens to an app as a whole, which has no pod.
};

// Carries events to the log, the timeline and the cluster. The pod is null for the node's own.
using Recorder = Broadcast<const Pod*, const Event&>;

}  // namespace podloop
