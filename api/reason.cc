#include "api/reason.h"

namespace podloop {

std::string_view Name(Reason reason) {
  switch (reason) {
    case Reason::kNone: return "";
    case Reason::kCrashLoopBackOff: return "CrashLoopBackOff";
    case Reason::kErrImagePull: return "ErrImagePull";
    case Reason::kErrImageNeverPull: return "ErrImageNeverPull";
    case Reason::kImagePullBackOff: return "ImagePullBackOff";
    case Reason::kImageInspectError: return "ImageInspectError";
    case Reason::kInvalidImageName: return "InvalidImageName";
    case Reason::kRegistryUnavailable: return "RegistryUnavailable";
    case Reason::kSignatureValidationFailed: return "SignatureValidationFailed";
    case Reason::kCreateContainerConfigError: return "CreateContainerConfigError";
    case Reason::kCreateContainerError: return "CreateContainerError";
    case Reason::kRunContainerError: return "RunContainerError";
    case Reason::kPostStartHookError: return "PostStartHookError";
    case Reason::kUnsupportedField: return "UnsupportedField";
    case Reason::kDeviceNotFound: return "DeviceNotFound";
    case Reason::kDevicePluginUnavailable: return "DevicePluginUnavailable";
    case Reason::kFailedAllocateDevices: return "FailedAllocateDevices";
    case Reason::kFailedPrepareDynamicResources: return "FailedPrepareDynamicResources";
    case Reason::kFailedUnprepareDynamicResources: return "FailedUnprepareDynamicResources";
    case Reason::kFailedMount: return "FailedMount";
    case Reason::kFailedAttachVolume: return "FailedAttachVolume";
    case Reason::kFailedMapVolume: return "FailedMapVolume";
    case Reason::kFailedUnmount: return "FailedUnmount";
    case Reason::kVolumeResizeFailed: return "VolumeResizeFailed";
    case Reason::kFailedMakePodDataDirectories: return "FailedMakePodDataDirectories";
    case Reason::kFailedCreatePodContainer: return "FailedCreatePodContainer";
    case Reason::kNetworkNotReady: return "NetworkNotReady";
    case Reason::kFailedCreatePodSandBox: return "FailedCreatePodSandBox";
    case Reason::kFailedKillPod: return "FailedKillPod";
    case Reason::kFailedSync: return "FailedSync";
    case Reason::kStopped: return "Stopped";
    case Reason::kDeferred: return "Deferred";
    case Reason::kInfeasible: return "Infeasible";
    case Reason::kResizeError: return "ResizeError";
    case Reason::kEvicted: return "Evicted";
    case Reason::kPreempting: return "Preempting";
    case Reason::kTerminated: return "Terminated";
    case Reason::kDeadlineExceeded: return "DeadlineExceeded";
    case Reason::kOutOf: return "OutOf";
    case Reason::kNodeShutdown: return "NodeShutdown";
    case Reason::kNodeAffinity: return "NodeAffinity";
    case Reason::kNodeName: return "NodeName";
    case Reason::kNodePorts: return "NodePorts";
    case Reason::kTaintToleration: return "TaintToleration";
    case Reason::kSysctlForbidden: return "SysctlForbidden";
    case Reason::kAppArmor: return "AppArmor";
    case Reason::kPodOSNotSupported: return "PodOSNotSupported";
    case Reason::kPodOSSelectorNodeLabelDoesNotMatch: return "PodOSSelectorNodeLabelDoesNotMatch";
    case Reason::kSupplementalGroupsPolicyNotSupported: return "SupplementalGroupsPolicyNotSupported";
    case Reason::kUnexpectedAdmissionError: return "UnexpectedAdmissionError";
    case Reason::kTopologyAffinityError: return "TopologyAffinityError";
    case Reason::kSmtAlignmentError: return "SMTAlignmentError";
    case Reason::kPulling: return "Pulling";
    case Reason::kRuntimeUnavailable: return "RuntimeUnavailable";
    case Reason::kStateDiskFailed: return "StateDiskFailed";
    case Reason::kUidInUse: return "UidInUse";
    case Reason::kFreeDiskSpaceFailed: return "FreeDiskSpaceFailed";
    case Reason::kInvalidDiskCapacity: return "InvalidDiskCapacity";
    case Reason::kNoAgent: return "NoAgent";
    case Reason::kBrokenOff: return "BrokenOff";
    case Reason::kTimedOut: return "TimedOut";
  }
  return "";
}

Error WithReason(Error error, Reason reason) {
  if (error.reason == Reason::kNone) error.reason = reason;
  return error;
}

std::string Name(const Cause& cause) { return std::string(Name(cause.reason)) + cause.detail; }

Cause CauseNamed(std::string_view name, std::string message) {
  if (const std::string_view lack = Name(Reason::kOutOf); name.starts_with(lack)) {
    return {Reason::kOutOf, std::move(message), std::string(name.substr(lack.size()))};
  }
  for (uint8_t number = 1; !Name(Reason{number}).empty(); ++number) {
    if (Name(Reason{number}) == name) return {Reason{number}, std::move(message)};
  }
  return {Reason::kNone, std::move(message), std::string(name)};
}

}  // namespace podloop
