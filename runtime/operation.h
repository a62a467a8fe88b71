#pragma once

#include <array>
#include <string_view>

#include "runtime/cri_types.h"

namespace podloop {

// The calls of Runtime. Those that only read come first.
enum class Operation {
  kVersion,
  kRuntimeStatus,
  kRuntimeConfig,
  kWatchEvents,
  kSandboxStatus,
  kListSandboxes,
  kContainerStatus,
  kListContainers,
  kStats,
  kListStats,
  kImageStatus,
  kListImages,
  kImageFilesystem,
  kUpdatePodCidr,
  kRunSandbox,
  kStopSandbox,
  kRemoveSandbox,
  kCreateContainer,
  kStartContainer,
  kStopContainer,
  kRemoveContainer,
  kUpdateContainer,
  kUpdateSandbox,
  kReopenLog,
  kExecSync,
  kExec,
  kAttach,
  kPortForward,
  kPullImage,
  kRemoveImage,
};

struct OperationNames {
  std::string_view method;  // CRI's.
  std::string_view label;   // The kubelet's operation_type in metrics.
};

// In the order of Operation.
inline constexpr auto kOperations = std::to_array<OperationNames>({
    {"Version", "version"},
    {"Status", "status"},
    {"RuntimeConfig", "runtime_config"},
    {"GetContainerEvents", "get_container_events"},
    {"PodSandboxStatus", "podsandbox_status"},
    {"ListPodSandbox", "list_podsandbox"},
    {"ContainerStatus", "container_status"},
    {"ListContainers", "list_containers"},
    {"ContainerStats", "container_stats"},
    {"ListContainerStats", "list_container_stats"},
    {"ImageStatus", "image_status"},
    {"ListImages", "list_images"},
    {"ImageFsInfo", "image_fs_info"},
    {"UpdateRuntimeConfig", "update_runtime_config"},
    {"RunPodSandbox", "run_podsandbox"},
    {"StopPodSandbox", "stop_podsandbox"},
    {"RemovePodSandbox", "remove_podsandbox"},
    {"CreateContainer", "create_container"},
    {"StartContainer", "start_container"},
    {"StopContainer", "stop_container"},
    {"RemoveContainer", "remove_container"},
    {"UpdateContainerResources", "update_container"},
    {"UpdatePodSandboxResources", "update_podsandbox_resources"},
    {"ReopenContainerLog", "reopen_container_log"},
    {"ExecSync", "exec_sync"},
    {"Exec", "exec"},
    {"Attach", "attach"},
    {"PortForward", "port_forward"},
    {"PullImage", "pull_image"},
    {"RemoveImage", "remove_image"},
});
static_assert(kOperations.size() == static_cast<size_t>(Operation::kRemoveImage) + 1);

inline std::string_view Name(Operation operation) { return kOperations[static_cast<size_t>(operation)].method; }
inline bool OnlyReads(Operation operation) { return operation <= Operation::kImageFilesystem; }

inline Operation OperationOf(const cri::StreamRequest& request) {
  using enum cri::StreamRequest::Kind;
  if (request.kind == kPortForward) return Operation::kPortForward;
  return request.kind == kExec ? Operation::kExec : Operation::kAttach;
}

}  // namespace podloop
