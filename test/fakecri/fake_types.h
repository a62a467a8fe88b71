#pragma once

// What a test tells the fake runtime, and what it can read from it.

#include <memory>

#include "base/loop/loop.h"
#include "base/result.h"
#include "runtime/cri_types.h"
#include "runtime/operation.h"

namespace podloop {

// Whose ways the runtime has where CRI leaves them open.
enum class FakeDialect {
  kContainerd,
  // As CRI-O with its defaults: the event stream ends at once with no error; a sandbox has no process; the verbose
  // status shows no configuration; a container's image_ref is a digest; an image in use cannot be removed; and a
  // repeated creation is answered with the id of what the first one made.
  kCrio,
};

// How a container's process acts.
struct FakeBehaviour {
  std::string start_error;  // If set, making its process fails with it and the container is EXITED with 128.
  std::optional<Duration> exit_after;
  int exit_code = 0;
  std::string exit_reason;  // Empty: Completed or Error, by the code.
  bool ignores_sigterm = false;
  Duration stop_delay{};  // From SIGTERM to the exit.
  int stop_exit_code = 0;
  uint64_t memory_bytes = 1 << 20;
};

struct FakeExec {
  cri::ExecOutput output;
  Duration takes{};
};

struct FakeCall {
  Operation operation;
  PodUid pod;            // Empty if the call is about no one pod.
  std::string target;    // The id, the image, or the name of what is being created.
  bool verbose = false;  // For kSandboxStatus.
};

inline bool ChangesPod(Operation operation) {
  return operation >= Operation::kRunSandbox && operation <= Operation::kUpdateSandbox;
}

// By CRI's name for it.
std::optional<Operation> FindOperation(std::string_view method);

// What becomes of one call.
struct FakeFault {
  Duration delay{};            // The work takes this much longer. Names are held and a start is "starting" meanwhile.
  Duration reply_delay{};      // The answer is this old when it arrives.
  std::optional<Error> error;  // Nothing is done, and the caller gets this after the delay.
  bool hang = false;           // The caller hears nothing until the runtime goes down. Nothing is done, unless:
  bool lose_reply = false;     // The work is done, and the caller gets `error`, kUnavailable or the hang.
};

struct FakeProcess {
  int pid = 0;
  bool alive = false;  // The truth. What the runtime reports follows after FakeRuntime::exit_lag.
  std::vector<std::weak_ptr<Timer>> watchers;
  std::vector<int> signals;                                  // Sent through a pidfd. The process takes no notice.
  std::shared_ptr<int> exit_code = std::make_shared<int>();  // The kernel's. A watcher may outlast the container.
};

struct FakeSandbox {
  SandboxId id;
  cri::SandboxConfig config;
  FakeProcess process;
  bool ready = true;
  std::string ip;  // Empty on the host's network, and once stopped.
  std::unique_ptr<Timer> next_step;
  std::string shim{};  // The name of its group, or its own id.
};

struct FakeContainer {
  ContainerId id;
  SandboxId sandbox;
  PodUid pod;
  cri::ContainerConfig config;
  std::string image;  // The first tag of the image.
  std::string image_id;
  FakeBehaviour behaviour;
  FakeProcess process;
  InstanceState state = InstanceState::kCreated;
  bool starting = false;     // Its process begins some way into this, while its state is still kCreated.
  bool has_debris = false;   // Of a start that the runtime died in. The next start fails on it.
  bool terminating = false;  // It has been sent SIGTERM.
  TimePoint started;
  WallTime started_at;
  WallTime finished_at;
  int exit_code = 0;
  std::string reason;
  std::string message;
  std::string image_ref;  // As the runtime reports it.
  std::unique_ptr<Timer> next_step;
  std::string shim{};
};

// Something that has just happened to a process. The references last for the callback only.
struct FakeChange {
  enum class Kind {
    kStarted,
    kStopAsked,  // A call is about to signal a live process.
    kKilled,     // Its grace period is over.
    kExited,
    kStartFailed,  // By FakeBehaviour::start_error.
  };
  Kind kind;
  const FakeSandbox& sandbox;
  const FakeContainer* container;  // Null if it is about the sandbox itself.
  std::optional<Operation> by{};   // For kStopAsked.
  Seconds grace{};                 // For kStopAsked.
};

}  // namespace podloop
