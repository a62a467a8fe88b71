#pragma once

#include "agent/pod/pod_state.h"
#include "api/event.h"

namespace podloop {

namespace effect {
struct Begin {
  JobId id;
  Job job;
};
struct Cancel {
  JobId id;
};
}  // namespace effect
using Effect = std::variant<effect::Begin, effect::Cancel, Event>;

struct Step {
  PodState state;
  std::vector<Effect> effects;
  std::optional<TimePoint> wake_at;  // When the next input::Sync is due, if nothing else comes first.
};

// One pod's whole lifecycle. It does no I/O and reads no clock.
[[nodiscard]] Step Next(PodState state, Input input, const PodFacts& facts);

}  // namespace podloop
