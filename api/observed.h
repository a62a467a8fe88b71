#pragma once

// What the runtime and the probes say of a pod.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "api/ids.h"
#include "api/pod_status.h"
#include "api/size.h"

namespace podloop {

// The life of what has no label, until its pod has settled which it belongs to.
inline constexpr int kUnlabelled = -1;

struct ObservedSandbox {
  SandboxId id;
  int attempt = 0;
  bool ready = false;
  bool host_network = false;
  std::vector<std::string> ips;
  int life = 0;
  bool process_gone = false;  // As for an instance.
  bool operator==(const ObservedSandbox&) const = default;
};

enum class InstanceState { kCreated, kRunning, kExited, kUnknown };

enum class ExitKind {
  kOrdinary,
  kOomKilled,
  kStartFailed,  // Its start failed at a point when its process may have begun.
  kNeverBegan,   // The runtime could not make its process.
  kCalledOff,    // The same, through no fault of the container's: the caller or the sandbox went away.
  kCodeLost,     // The runtime found it gone, and does not know how it ended.
};

// Why podloop stops an instance.
enum class StopCause {
  kLiveness,
  kStartup,
  kPostStart,
  kImageChanged,
  kUnknownState,
  kReplaced,  // A later life or instance takes its place.
  kSandboxLost,
  kShutdown,
  kPodEnds,
  kEvicted,  // Its pod goes on after a back-off.
  kResized,
  kRestartAll,
};

struct StopIntent {
  StopCause cause;
  TimePoint at{};  // Unset if it was in another boot.
  WallTime wall_at{};
  bool operator==(const StopIntent&) const = default;
};

// What podloop knows of an instance, and the runtime does not.
struct InstanceNotes {
  TimePoint since;  // When it was first seen in its present state.
  bool post_start_passed = false;
  bool started = false;
  bool ready = false;
  std::optional<StopIntent> stop;
  bool rerun = false;                 // All of its pod's containers begin again, so nothing that it has done counts.
  std::optional<Size> size{};         // What it actually has. Only a cluster's pods have one.
  std::optional<Size> resizing_to{};  // Or it has this, by a call that has not been seen to succeed.
  bool operator==(const InstanceNotes&) const = default;
};

// One CRI container: one run of a container of the spec.
struct Instance {
  ContainerId id;
  SandboxId sandbox;
  std::string name;
  int attempt = 0;  // Also its restart count.
  int life = 0;     // Of its pod.
  InstanceState state = InstanceState::kCreated;
  uint32_t hash = 0;
  WallTime started_at;
  WallTime finished_at;
  int exit_code = 0;
  ExitKind exit_kind = ExitKind::kOrdinary;
  std::string reason;  // The runtime's word, for display.
  std::string message;
  std::string image;
  std::string image_id;          // For the status. On CRI-O it is a digest, which an image loses when its tag moves.
  std::string local_image_id;    // The runtime's own name for the image, where that is another.
  std::string termination_file;  // The host file behind terminationMessagePath.
  std::optional<ContainerUser> user;
  std::optional<Seconds> grace;       // The pod's grace period, as noted on the container.
  int stop_rank = 0;                  // Likewise. Above 0 for a sidecar.
  bool has_recursive_mounts = false;  // The runtime has made a mount recursively read-only.
  bool process_gone = false;          // The kernel says that it has ended; the runtime may not know yet.
  bool remembered = false;            // The runtime no longer has it.
  InstanceNotes notes;
  bool operator==(const Instance&) const = default;

  // Whatever podloop stopped has not done its work, even if it left with 0.
  bool ExitedWell() const { return state == InstanceState::kExited && exit_code == 0 && !notes.stop; }
  bool Succeeded() const { return ExitedWell() && exit_kind != ExitKind::kOomKilled; }
  // For all that the runtime can tell, it has a process.
  bool MayRun() const { return state == InstanceState::kRunning || state == InstanceState::kUnknown; }
};

// The id in a status's "containerd://<id>".
inline ContainerId BareId(std::string_view prefixed) {
  return ContainerId(std::string(prefixed.substr(prefixed.rfind('/') + 1)));
}

struct ObservedPod {
  // Both by attempt, newest first, so a clock step cannot reorder them. A pod puts the sandbox that it uses first.
  std::vector<ObservedSandbox> sandboxes;
  std::vector<Instance> instances;
  bool operator==(const ObservedPod&) const = default;

  const Instance* Newest(std::string_view container) const {
    for (const Instance& instance : instances) {
      if (instance.name == container) return &instance;
    }
    return nullptr;
  }
};

enum class ProbeKind { kLiveness, kReadiness, kStartup };
enum class Health { kUnknown, kPassing, kFailing };

inline std::string_view Name(ProbeKind kind) {
  return kind == ProbeKind::kLiveness ? "Liveness" : kind == ProbeKind::kReadiness ? "Readiness" : "Startup";
}

// A probe's verdict has changed.
struct ProbeResult {
  PodUid pod;
  ContainerId container;
  ProbeKind kind = ProbeKind::kReadiness;
  Health health = Health::kUnknown;
};

// The verdicts on one running instance. A probe that the container lacks keeps the value here.
struct InstanceHealth {
  Health liveness = Health::kPassing;
  Health readiness = Health::kPassing;
  Health startup = Health::kPassing;
  bool operator==(const InstanceHealth&) const = default;
};
using PodHealth = std::map<ContainerId, InstanceHealth>;

}  // namespace podloop
