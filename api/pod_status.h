#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "api/quantity.h"
#include "base/json.h"
#include "base/time.h"

namespace podloop {

// Times in a status are whole seconds, so that a status equals itself after a round trip through JSON.

struct Waiting {
  std::string reason;
  std::string message;
  bool operator==(const Waiting&) const = default;
};
struct Running {
  WallTime started_at;
  bool operator==(const Running&) const = default;
};
struct Terminated {
  int exit_code = 0;
  std::string reason;
  std::string message;
  WallTime started_at;
  WallTime finished_at;
  std::string container_id;
  bool operator==(const Terminated&) const = default;
};

struct MountStatus {
  std::string name;
  std::string mount_path;
  bool read_only = false;
  std::string recursive_read_only;  // Enabled or Disabled, for read-only mounts.
  bool operator==(const MountStatus&) const = default;
};
struct ContainerUser {
  int64_t uid = 0;
  int64_t gid = 0;
  std::vector<int64_t> groups;
  bool operator==(const ContainerUser&) const = default;
};

struct ResourceHealth {
  std::string id;
  std::string health;  // Healthy, Unhealthy or Unknown.
  bool operator==(const ResourceHealth&) const = default;
};
struct ResourceStatus {
  std::string name;  // An extended resource, or claim:<name>[/<request>].
  std::vector<ResourceHealth> resources;
  bool operator==(const ResourceStatus&) const = default;
};

struct ContainerStatus {
  std::string name;
  std::variant<Waiting, Running, Terminated> state;
  std::optional<Terminated> last_state;
  bool ready = false;
  bool started = false;
  int restart_count = 0;
  std::string image;
  std::string image_id;
  std::string container_id;            // With the runtime's prefix: containerd://<id>.
  std::optional<Resources> resources;  // What it actually has.
  ResourceList allocated;
  std::string stop_signal;
  std::vector<MountStatus> mounts;
  std::optional<ContainerUser> user;
  std::vector<ResourceStatus> resource_health;  // allocatedResourcesStatus
  bool operator==(const ContainerStatus&) const = default;
};

inline constexpr std::string_view kResizePending = "PodResizePending";
inline constexpr std::string_view kResizeInProgress = "PodResizeInProgress";
inline constexpr std::string_view kAllContainersRestarting = "AllContainersRestarting";

struct PodCondition {
  std::string type;
  std::string status;  // True, False or Unknown.
  std::string reason;
  std::string message;
  WallTime last_transition;
  int64_t observed_generation = 0;
  bool operator==(const PodCondition&) const = default;
};

enum class Phase { kPending, kRunning, kSucceeded, kFailed };
enum class Qos { kBestEffort, kBurstable, kGuaranteed };

struct PodStatus {
  Phase phase = Phase::kPending;
  std::string reason;
  std::string message;
  std::vector<PodCondition> conditions;
  std::vector<std::string> host_ips;  // The first is hostIP.
  std::vector<std::string> pod_ips;   // The first is podIP.
  WallTime start_time;
  Qos qos = Qos::kBestEffort;
  int64_t observed_generation = 0;
  std::vector<ContainerStatus> init_containers;  // In spec order; the other two lists are sorted by name.
  std::vector<ContainerStatus> containers;
  std::vector<ContainerStatus> ephemeral_containers;
  std::optional<Resources> resources;  // These two only for a pod with resources of its own.
  ResourceList allocated;
  bool operator==(const PodStatus&) const = default;

  // In any of the three lists.
  const ContainerStatus* FindContainer(std::string_view name) const;
  const PodCondition* FindCondition(std::string_view type) const;
  bool IsReady() const;
};

inline bool IsTerminal(Phase phase) { return phase == Phase::kSucceeded || phase == Phase::kFailed; }
std::string_view Name(Phase phase);
std::string_view Name(Qos qos);

json::object EncodeAmounts(const ResourceList& list);
// Leaves out a list that is empty.
json::object EncodeResources(const Resources& resources);
// The JSON of a v1 PodStatus.
json::object EncodePodStatus(const PodStatus& status);
PodStatus DecodePodStatus(JsonView status);

}  // namespace podloop
