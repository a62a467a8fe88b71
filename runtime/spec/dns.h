#pragma once

// A pod's resolver configuration. Pure.

#include "api/node.h"
#include "api/pod.h"
#include "api/settings.h"

namespace podloop {

DnsConfig ParseResolvConf(std::string_view text);

struct PodDns {
  DnsConfig config;
  bool lacks_cluster_dns = false;  // The policy asks for it, and the node has none.
  bool trimmed = false;            // It was cut to what a resolver takes.
};

// `nodes` is what the node's resolvConf file holds.
PodDns BuildPodDns(const Pod& pod, const DnsConfig& nodes, const PodDefaults& defaults, const NodeFacts& node);

}  // namespace podloop
