#pragma once

// What is known of one volume on this node, and what to do next. Pure.

#include <map>
#include <optional>

#include "agent/plugins/csi/secrets.h"
#include "agent/plugins/csi/use.h"

namespace podloop::csi {

// kPossible is set before a call is made, and holds until the driver has said how it ended.
enum class Presence { kAbsent, kPossible, kPresent };

enum class Demand {
  kUnknown,  // It was found on disk, and its pod has been neither prepared nor released. It counts as a user.
  kWanted,
  kUnwanted,
};

struct Retry {
  std::optional<Error> failure;  // The last try's.
  int failures = 0;
  TimePoint not_before;

  void Failed(Error error, TimePoint now);
};

// One pod's share of the volume.
struct Publication {
  Demand demand = Demand::kUnknown;
  Presence presence = Presence::kAbsent;
  UsePtr use{};               // Set if it is wanted.
  bool carried_over = false;  // Its pod runs on an earlier agent's mount, and need not wait for the driver.
  bool labelled = false;
  bool refresh_due = false;
  TimePoint refreshed_at{};
  Retry retry{};
  Tokens tokens{};

  bool IsUsable() const { return demand == Demand::kWanted && (presence == Presence::kPresent || carried_over); }
};

struct VolumeState {
  NodeVolume volume;
  Presence staging = Presence::kAbsent;
  std::map<Target, Publication> publications;
  Retry unstaging;
};

struct Step {
  enum class Kind {
    kPublish,  // Attaching and staging included.
    kRefresh,  // Publish again if the driver asks for that, and grow.
    kUnpublish,
    kForgetTarget,
    kUnstage,
    kWait,
    kEnd,  // Nothing of the volume is left on the node.
  };
  Kind kind = Kind::kWait;
  Target target{};
  std::optional<TimePoint> until{};  // For kWait.
  bool operator==(const Step&) const = default;
};

Step NextStep(const VolumeState& state, TimePoint now);

}  // namespace podloop::csi
