#pragma once

// Makes and removes the cgroups above the runtime's own, with either driver. All of this blocks.

#include <set>

#include "runtime/cgroups/cgroups.h"
#include "runtime/spec/resources.h"

namespace podloop {

// Makes the cgroup if it is missing, and sets its limits.
Status EnsureCgroup(const CgroupTree& tree, const std::string& cgroup, const CgroupLimits& limits);
bool CgroupExists(const CgroupTree& tree, const std::string& cgroup);
// At any depth. On v1 it reads one hierarchy, since the runtime puts a process in all.
std::set<int> ProcessesIn(const CgroupTree& tree, const std::string& cgroup);
// Sends SIGKILL to whatever runs in the pod's cgroup or below it, and waits a second at most for that to end. It spares
// any process that the kernel does not itself place there, and all of them if there are no pidfds.
void KillLostProcesses(const CgroupTree& tree, const PodUid& uid);
// Whatever the pod's QoS class was. It kills nothing: while a process is left there, it fails.
Status RemovePodCgroup(const CgroupTree& tree, const PodUid& uid);
// May name a pod more than once.
std::vector<PodUid> PodsWithCgroups(const CgroupTree& tree);

}  // namespace podloop
