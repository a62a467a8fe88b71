#pragma once

// The messages of each CRI method. For the client and the fake runtime's server only.

#include "base/rpc/method.h"
#include "runtime/cri/wire.h"

namespace podloop::wire {

template <class Request, class Reply>
struct Method {
  Operation operation;
  rpc::Method<Request, Reply> Unary() const { return {PathOf(operation)}; }
  rpc::StreamingMethod<Request, Reply> Streaming() const { return {PathOf(operation)}; }
};

using rpc::Empty;

inline constexpr Method<Text, VersionReply> kVersion{Operation::kVersion};
inline constexpr Method<RuntimeStatusRequest, RuntimeStatusReply> kRuntimeStatus{Operation::kRuntimeStatus};
inline constexpr Method<Empty, RuntimeConfigReply> kRuntimeConfig{Operation::kRuntimeConfig};
inline constexpr Method<PodCidrRequest, Empty> kUpdatePodCidr{Operation::kUpdatePodCidr};
inline constexpr Method<Empty, Event> kWatchEvents{Operation::kWatchEvents};

inline constexpr Method<RunSandboxRequest, Text> kRunSandbox{Operation::kRunSandbox};
inline constexpr Method<Text, Empty> kStopSandbox{Operation::kStopSandbox};
inline constexpr Method<Text, Empty> kRemoveSandbox{Operation::kRemoveSandbox};
inline constexpr Method<UpdateSandboxRequest, Empty> kUpdateSandbox{Operation::kUpdateSandbox};
inline constexpr Method<StatusRequest, SandboxStatusReply> kSandboxStatus{Operation::kSandboxStatus};
inline constexpr Method<ListRequest, ListReply> kListSandboxes{Operation::kListSandboxes};

inline constexpr Method<CreateContainerRequest, Text> kCreateContainer{Operation::kCreateContainer};
inline constexpr Method<Text, Empty> kStartContainer{Operation::kStartContainer};
inline constexpr Method<StopContainerRequest, Empty> kStopContainer{Operation::kStopContainer};
inline constexpr Method<Text, Empty> kRemoveContainer{Operation::kRemoveContainer};
inline constexpr Method<StatusRequest, ContainerStatusReply> kContainerStatus{Operation::kContainerStatus};
inline constexpr Method<ListContainersRequest, ListReply> kListContainers{Operation::kListContainers};
inline constexpr Method<UpdateContainerRequest, Empty> kUpdateContainer{Operation::kUpdateContainer};
inline constexpr Method<Text, Empty> kReopenLog{Operation::kReopenLog};
inline constexpr Method<ExecSyncRequest, ExecSyncReply> kExecSync{Operation::kExecSync};
inline constexpr Method<ExecRequest, Text> kExec{Operation::kExec};
inline constexpr Method<AttachRequest, Text> kAttach{Operation::kAttach};
inline constexpr Method<PortForwardRequest, Text> kPortForward{Operation::kPortForward};
inline constexpr Method<Text, ListReply> kStats{Operation::kStats};
inline constexpr Method<ListRequest, ListReply> kListStats{Operation::kListStats};

inline constexpr Method<ImageRequest, ListReply> kImageStatus{Operation::kImageStatus};
inline constexpr Method<Empty, ListReply> kListImages{Operation::kListImages};
inline constexpr Method<ImageRequest, Text> kPullImage{Operation::kPullImage};
inline constexpr Method<ImageRequest, Empty> kRemoveImage{Operation::kRemoveImage};
inline constexpr Method<Empty, FilesystemsReply> kImageFilesystem{Operation::kImageFilesystem};

}  // namespace podloop::wire
