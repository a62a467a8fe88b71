#pragma once

// A pod's host name and its /etc/hosts. Pure.

#include "api/pod.h"
#include "base/result.h"

namespace podloop {

// What the kernel will call the pod.
Result<std::string> KernelHostname(const Pod& pod, std::string_view cluster_domain);

// `nodes_file` is the node's own /etc/hosts, which only a pod on the host network uses.
std::string HostsText(const Pod& pod, const std::vector<std::string>& pod_ips, std::string_view cluster_domain,
                      std::string_view nodes_file);
// Replaces the marked block that names other local pods, and keeps all else.
std::string WithLocalNames(std::string text, const std::vector<HostAlias>& names);

}  // namespace podloop
