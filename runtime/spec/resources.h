#pragma once

// From requests and limits to the kernel's units, by the kubelet's arithmetic. Pure.

#include "api/node.h"
#include "runtime/cri_types.h"
#include "runtime/spec/host_facts.h"

namespace podloop {

// 0 stands for no limit.
struct CgroupLimits {
  int64_t cpu_shares = 0;
  int64_t cpu_quota = 0;  // Microseconds in each period.
  int64_t cpu_period = 0;
  int64_t memory_bytes = 0;
  int64_t pids = 0;
  std::map<std::string, int64_t> huge_pages{};  // Bytes, by a page size such as 2MB.
  bool operator==(const CgroupLimits&) const = default;
};

int64_t CpuShares(int64_t millicores);
// The cgroup v2 weight that stands for `shares`.
int64_t CpuWeight(int64_t shares);

CgroupLimits PodCgroupLimits(const Pod& pod, const HostFacts& host);
// The node's capacity less what is reserved.
CgroupLimits KubepodsLimits(const NodeFacts& node, const HostFacts& host, int64_t max_pids);

cri::LinuxResources ToLinuxResources(const Resources& resources, const CgroupSettings& settings);
cri::LinuxResources ContainerResources(const Pod& pod, const Container& container, const NodeFacts& node,
                                       const HostFacts& host);
// The size of the pages for an emptyDir in huge pages, which the pod must ask for.
Result<int64_t> HugePageBytes(const PodSpec& spec, const EmptyDirVolume& volume);
// The container's own limit, or else the pod's; zero if neither has one.
Quantity LimitOf(const Pod& pod, const Container& container, std::string_view resource);

}  // namespace podloop
