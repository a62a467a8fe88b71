#pragma once

// Where a pod's files live. These are the kubelet's paths, so either agent can take over from the other.

#include <string>

#include "api/pod.h"
#include "api/settings.h"
#include "runtime/logs/log_paths.h"

namespace podloop {

// <root>/podloop, which holds the agent's own records and which the kubelet leaves alone.
std::string StateFolder(const PathSettings& paths);
// <root>/pods
std::string PodsFolder(const PathSettings& paths);
// <root>/pods/<uid>
std::string PodFolder(const PathSettings& paths, const PodUid& uid);
std::string HostsFile(const PathSettings& paths, const PodUid& uid);
// Holds one termination message file for each instance of the container.
std::string TerminationFolder(const PathSettings& paths, const PodUid& uid, std::string_view container);
// The folder of an emptyDir or a file volume, the path of a hostPath volume, and empty for other kinds.
std::string VolumePath(const PathSettings& paths, const PodUid& uid, const Volume& volume);
// Holds an empty file for each volume in which the pod's containers may leave mounts.
std::string BidirectionalMarks(const PathSettings& paths, const PodUid& uid);
// Where the sub-path of a container's volumeMounts[index] is bound.
std::string SubPathTarget(const PathSettings& paths, const PodUid& uid, std::string_view volume,
                          std::string_view container, size_t index);

}  // namespace podloop
