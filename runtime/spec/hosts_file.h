#pragma once

// A pod's host name and its /etc/hosts. Pure.

#include "api/pod.h"
#include "base/result.h"

namespace podloop {

// The one that apps' Services are in, given clusterDomain.
inline std::string_view DomainOfServices(std::string_view cluster_domain) {
  return cluster_domain.empty() ? "cluster.local" : cluster_domain;
}

// What the kernel will call the pod.
Result<std::string> KernelHostname(const Pod& pod, std::string_view cluster_domain);

// `nodes_file` is the node's own /etc/hosts, which only a pod on the host network uses.
std::string HostsText(const Pod& pod, const std::vector<std::string>& pod_ips, std::string_view cluster_domain,
                      std::string_view nodes_file);
// Makes the marked block hold `names`, but for those that the rest of the text has, and keeps all else. A line that
// stays keeps its place, and the text does not shrink while it has a block, so a program that is halfway through the
// file as it is written finds every name that has not changed.
std::string WithLocalNames(std::string text, const std::vector<HostAlias>& names);
// That block, with its marks; empty if there is none.
std::string_view LocalNamesBlock(std::string_view text);

}  // namespace podloop
