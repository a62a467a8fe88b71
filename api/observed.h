#pragma once

// What the runtime and the probes say of a pod.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "api/ids.h"
#include "api/pod_status.h"

namespace podloop {

struct ObservedSandbox {
  SandboxId id;
  int attempt = 0;
  bool ready = false;
  bool host_network = false;
  std::vector<std::string> ips;
  bool operator==(const ObservedSandbox&) const = default;
};

enum class InstanceState { kCreated, kRunning, kExited, kUnknown };

// One CRI container: one run of a container of the spec.
struct Instance {
  ContainerId id;
  SandboxId sandbox;
  std::string name;
  int attempt = 0;  // Also its restart count.
  InstanceState state = InstanceState::kCreated;
  uint32_t hash = 0;
  WallTime started_at;
  WallTime finished_at;
  int exit_code = 0;
  std::string reason;
  std::string message;
  std::string image;
  std::string image_id;
  std::string termination_file;  // The host file behind terminationMessagePath.
  std::optional<ContainerUser> user;
  std::optional<Seconds> grace;  // The pod's grace period, as noted on the container.
  bool process_gone = false;     // The kernel says that it has ended; the runtime may not know yet.
  bool remembered = false;       // The runtime no longer has it.
  bool operator==(const Instance&) const = default;

  bool Succeeded() const { return state == InstanceState::kExited && exit_code == 0 && reason != "OOMKilled"; }
  // For all that the runtime can tell, it has a process.
  bool MayRun() const { return state == InstanceState::kRunning || state == InstanceState::kUnknown; }
};

// The id in a status's "containerd://<id>".
inline ContainerId BareId(std::string_view prefixed) {
  return ContainerId(std::string(prefixed.substr(prefixed.rfind('/') + 1)));
}

struct ObservedPod {
  // Both by attempt, newest first. A clock step cannot reorder them.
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
