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

struct ProbeOutcome {
  enum class Kind {
    kSuccess,
    kWarning,  // A success with something to say.
    kFailure,
    kUnanswered,  // The runtime gave no answer to an exec, nor to another call about that container.
    kError,       // Not the container's fault; it counts for nothing.
  };
  Kind kind = Kind::kSuccess;
  std::string message;   // The kubelet's wording, for the event.
  std::string detail{};  // For the operator only: the first line of an HTTP body.
  Duration unread{};     // How long the answer lay waiting to be read, which is not the container's time.
  ProbeFault fault{};
};

struct ProbeRequest {
  PodPtr pod;
  const Container* container = nullptr;  // Both point into `pod`.
  const Handler* handler = nullptr;
  ContainerId id;
  std::string pod_ip;    // Empty: loopback for a host-network pod; any other cannot be reached.
  Seconds timeout{};     // 0: none, for hooks.
  bool routine = false;  // The last run passed, so some milliseconds can be traded for CPU.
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
