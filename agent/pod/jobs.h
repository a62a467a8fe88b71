#pragma once

// What the lifecycle asks its worker to do. Each job runs beside the others, and its end is an input.

#include <memory>
#include <variant>

#include "base/result.h"
#include "runtime/cri_types.h"

namespace podloop {
class HeldSeat;
}

namespace podloop::job {

// These change nothing that a pod's work depends on, and can be cancelled at any point.

struct Look {};
// Waits until the pod's record is on disk.
struct Store {};
struct SetUpVolumes {};
// Has the allocators set aside what the pod asks for.
struct Reserve {
  bool for_new_sandbox;
};
// Builds the configuration of a sandbox and finds it a shim, or gets a container's image and builds its configuration.
struct Configure {
  int life = 0;
  int sandbox_attempt = 0;
  std::string container{};  // Empty for the sandbox, which needs none of the rest.
  int attempt = 0;
  std::string image{};
  std::vector<std::string> pod_ips{};
  ContainerId target{};
  Size size{};
  bool operator==(const Configure&) const = default;
};
struct Configs {
  std::shared_ptr<const cri::SandboxConfig> sandbox;
  std::shared_ptr<const cri::ContainerConfig> container;
  std::shared_ptr<HeldSeat> seat{};  // For a new sandbox that is to share a shim.
  std::shared_ptr<void> pass{};      // Of the turnstile for starts, until the start has ended.
};
struct RunPostStart {
  std::string container;
  ContainerId id;
};
// Links the logs of these instances, and hands over the evidence of those that have exited.
struct KeepFiles {
  std::vector<Instance> instances;
};

// Changes in the runtime. A pod has one at a time, and it is never cancelled.

struct Change {};
// These pass the gate: they begin only once the pod's record, which holds the intent, is on disk.
struct Destructive {};

struct RunSandbox : Change {
  Configs configs;
};
// Creates the instance first, unless `created` names one.
struct StartContainer : Change {
  std::string container;
  SandboxId sandbox;
  Configs configs;
  ContainerId created;
  cri::Caller caller;
};
struct StopSandboxes : Change, Destructive {
  std::vector<SandboxId> ids;
};
struct RemoveGarbage : Change, Destructive {
  std::vector<Instance> instances;
  std::vector<SandboxId> sandboxes{};
  std::vector<SandboxId> unstopped{};  // Those of `sandboxes` that may still hold an address.
};

struct Resize : Change, Destructive {
  struct Update {
    std::string container;
    ContainerId id;
    Size size;
    bool lowers_memory;
  };
  PodPtr pod;
  std::optional<ObservedSandbox> sandbox;
  std::vector<Update> updates;
};
// How many of them have been made.
struct Updated {
  size_t count = 0;
};

// A grace period can be long, so these run beside a change.

struct EndsProcess : Destructive {
  // How long it first waits for traffic to be withdrawn from the pod. That is no part of the grace period.
  Duration patience{};
};
struct RunPreStop : EndsProcess {
  std::string container;
  ContainerId id;
  Seconds limit;
};
struct StopContainer : EndsProcess {
  std::string container;
  ContainerId id;
  Seconds grace;
  bool then_remove;
  int signal = 0;  // 0: the image's.
};
struct ReleaseVolumes : Destructive {};
struct RemoveFolders : Destructive {};
// Gives back what the allocators have set aside. It is never cancelled.
struct Unreserve : Destructive {};

// What the runtime says of the holder of a name that is taken.
enum class NameHolder { kAlive, kDead, kAbsent };

}  // namespace podloop::job

namespace podloop {

using Job = std::variant<job::Look, job::Store, job::SetUpVolumes, job::Configure, job::RunPostStart, job::KeepFiles,
                         job::RunSandbox, job::StartContainer, job::StopSandboxes, job::RemoveGarbage, job::RunPreStop,
                         job::StopContainer, job::ReleaseVolumes, job::RemoveFolders, job::Reserve, job::Unreserve,
                         job::Resize>;
using JobId = uint64_t;

template <class Kind>
bool IsA(const Job& job) {
  return std::visit([]<class Held>(const Held&) { return std::is_base_of_v<Kind, Held>; }, job);
}

struct JobResult {
  Status status{};
  // A look, configurations, the new instance that the runtime refused to start, who holds a name, or how far a resize
  // has come.
  std::variant<std::monostate, ObservedPod, job::Configs, ContainerId, job::NameHolder, job::Updated> yield{};
};

}  // namespace podloop
