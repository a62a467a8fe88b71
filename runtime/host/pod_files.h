#pragma once

// A pod's folders and its instances' files. All of this blocks.

#include "runtime/spec/container_config.h"

namespace podloop {

// Whether the uid is safe as a folder's name. It may come from a sandbox's label, which anything could have set.
bool IsUsableUid(const PodUid& uid);

Status MakePodFolders(const Pod& pod, const PathSettings& paths);
struct InstanceFiles {
  cri::ContainerConfig config;
  std::vector<std::string> warnings;  // About its mounts.
};
// Makes what the instance mounts and its log folder, and completes its configuration.
Result<InstanceFiles> MakeInstanceFiles(const Pod& pod, const Container& container, ContainerPlan plan,
                                        const std::vector<std::string>& pod_ips,
                                        const std::vector<HostAlias>& local_names, const HostFacts& host);
// In place. Does nothing if the pod has no hosts file yet.
Status UpdateLocalNames(const PodUid& uid, const std::vector<HostAlias>& names, const PathSettings& paths);
// Writes a host-network pod's hosts file again, in place, if it has one.
Status UpdateHostsFile(const Pod& pod, const std::vector<HostAlias>& local_names, const HostFacts& host);
Status LinkInstanceLog(const Pod& pod, const Instance& instance, const PathSettings& paths);
std::string ReadTerminationMessage(const Pod& pod, const Instance& instance, const PathSettings& paths);

void RemoveFilesOfInstance(const Pod& pod, const Instance& instance, const PathSettings& paths);
// The pod's folder, its logs and the links to them. With an empty `log_folder`, all pods' log folders are searched.
Status RemovePodFiles(const PodUid& uid, const std::string& log_folder, const PathSettings& paths);
// Those with a folder or a log folder. May name a pod twice.
Result<std::vector<PodUid>> PodsWithFiles(const PathSettings& paths);

}  // namespace podloop
