#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace podloop {

// Code decides by these values. Their names, which are Kubernetes' where it has one, are for output alone.
enum class Reason : uint8_t {
  kNone,
  // Why a container waits.
  kCrashLoopBackOff,
  kErrImagePull,
  kErrImageNeverPull,
  kImagePullBackOff,
  kImageInspectError,
  kInvalidImageName,
  kRegistryUnavailable,
  kSignatureValidationFailed,
  kCreateContainerConfigError,
  kCreateContainerError,
  kRunContainerError,
  kPostStartHookError,
  // Why a whole pod waits.
  kUnsupportedField,
  kDeviceNotFound,
  kDevicePluginUnavailable,
  kFailedAllocateDevices,
  kFailedPrepareDynamicResources,
  kFailedUnprepareDynamicResources,
  kFailedMount,
  kFailedAttachVolume,
  kFailedMapVolume,
  kFailedUnmount,
  kVolumeResizeFailed,
  kFailedMakePodDataDirectories,
  kFailedCreatePodContainer,
  kNetworkNotReady,
  kFailedCreatePodSandBox,
  kFailedKillPod,
  kFailedSync,
  kStopped,  // By podloopctl stop.
  // Why a resize waits.
  kDeferred,
  kInfeasible,
  kResizeError,
  // Why the node refuses or ends a pod.
  kEvicted,
  kPreempting,
  kTerminated,
  kDeadlineExceeded,
  kOutOf,
  kNodeShutdown,
  kNodeAffinity,
  kNodeName,
  kNodePorts,
  kTaintToleration,
  kSysctlForbidden,
  kAppArmor,
  kPodOSNotSupported,
  kPodOSSelectorNodeLabelDoesNotMatch,
  kSupplementalGroupsPolicyNotSupported,
  kUnexpectedAdmissionError,
  kTopologyAffinityError,
  kSmtAlignmentError,
  // Why an edit waits.
  kPulling,
  kRuntimeUnavailable,
  kStateDiskFailed,
  kUidInUse,
  // Why images were not collected.
  kFreeDiskSpaceFailed,
  kInvalidDiskCapacity,
  // Why podloopctl got no answer.
  kNoAgent,
  kBrokenOff,
  kTimedOut,
};

// Empty for kNone.
std::string_view Name(Reason reason);

// `error`, with `reason` unless it has one.
Error WithReason(Error error, Reason reason);

// Why the node refuses a pod, ends it or holds it back.
struct Cause {
  Reason reason = Reason::kNone;
  std::string message;
  // Follows the reason's name: the resource of kOutOf, or with kNone a reason that another program gave.
  std::string detail{};
  bool operator==(const Cause&) const = default;
};

std::string Name(const Cause& cause);
// For a status that was stored, or that comes from the API server.
Cause CauseNamed(std::string_view name, std::string message);

}  // namespace podloop
