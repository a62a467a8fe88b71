#pragma once

// All that can happen to a pod, and what the lifecycle may read of the node.

#include "agent/pod/jobs.h"
#include "api/node.h"
#include "api/reason.h"

namespace podloop {

// A later one overrules an earlier one.
enum class StopPurpose {
  kForShutdown,
  kForMaintenance,
  kForRelief,  // An eviction that the pod comes back from, since nothing would replace it.
  kForGood,
  kForRemoval,
};

namespace input {

// One of the facts may have changed.
struct Sync {};
struct Update {
  PodPtr pod;
};
struct Stop {
  StopPurpose purpose;
  std::optional<Cause> cause{};
  std::optional<Seconds> grace{};
  Duration least_back_off{};  // For relief.
};
struct Restart {
  std::string why;
};
// podloopctl stop and start.
struct Park {
  bool parked;
};
struct JobEnded {
  JobId id;
  JobResult result;
  Duration took{};  // Without the wait at the gate.
};

}  // namespace input

using Input = std::variant<input::Sync, input::Update, input::Stop, input::Restart, input::Park, input::JobEnded>;

// Whether the node lets a pod in. A Cause refuses it.
enum class Turn { kWait, kGo };
using Admittance = std::variant<Turn, Cause>;

struct PodFacts {
  TimePoint now;
  WallTime wall_now;
  const SyncSettings& settings;
  const NodeFacts& node;
  const cri::RuntimeStatus& runtime;
  Admittance admittance = Turn::kGo;
  PodHealth health{};
  std::vector<std::string> gone{};  // The ids of what has ended, by the kernel's word.
  bool stale = false;               // The runtime has had news of the pod since the last look began.
  bool draining = false;            // The agent is about to exit.
  bool needs_reservation = false;   // It asks for something of an allocator's.
  bool holds_reservation = false;
  bool from_local_copy = false;  // The API server has not been heard, and a full disk may have left the copy behind.
};

}  // namespace podloop
