#pragma once

#include <string>

#include "api/pod.h"
#include "base/loop/task.h"
#include "base/result.h"

namespace podloop {

// How a probe failed, for those who explain it.
struct ProbeFault {
  enum class Kind : uint8_t { kOther, kHttpStatus, kRefused, kTimedOut };
  Kind kind = Kind::kOther;
  int http_status = 0;
  bool operator==(const ProbeFault&) const = default;
};

// Where an error comes from.
enum class ProbeBlame : uint8_t {
  kNode,   // The agent or the runtime. It says nothing about the container.
  kBody,   // The status was a passing one, and then the body broke off or stalled.
  kProbe,  // It cannot be run against this container: no such program, port or address.
};

struct ProbeOutcome {
  enum class Kind {
    kSuccess,
    kWarning,  // A success with something to say.
    kFailure,
    kUnanswered,  // The runtime is up, but gave no answer to an exec, nor to another call about that container.
    kError,       // It has no result, so it is never a reason to kill.
  };
  Kind kind = Kind::kSuccess;
  std::string message;   // For the event. Like `detail`, it holds no command, query or Secret.
  std::string detail{};  // For the operator only: the first line of an HTTP body.
  Duration unread{};     // How long the answer lay waiting to be read, which is not the container's time.
  ProbeFault fault{};
  ProbeBlame blame = ProbeBlame::kNode;  // For kError.
};

struct ProbeRequest {
  PodPtr pod;
  const Container* container = nullptr;  // Both point into `pod`.
  const Handler* handler = nullptr;
  ContainerId id;
  std::string pod_ip;    // Empty: loopback for a host-network pod; any other cannot be reached.
  Seconds timeout{};     // 0: none, for hooks.
  bool routine = false;  // The last run passed, so some milliseconds can be traded for CPU.
  // Where an exec probe keeps its command between runs against one instance. It may be null.
  std::vector<std::string>* expanded_command = nullptr;
};

// Carries out probes and hooks. The simulator has its own.
class Prober {
 public:
  virtual ~Prober() = default;
  virtual Task<ProbeOutcome> RunProbe(ProbeRequest request) = 0;
  // An exec, httpGet or sleep hook, by the kubelet's rules for hooks.
  virtual Task<Status> RunHook(ProbeRequest request) = 0;
};

}  // namespace podloop
