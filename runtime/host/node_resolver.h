#pragma once

#include "api/pod.h"
#include "base/result.h"

namespace podloop {

struct ResolverFiles {
  std::string configured;  // The resolvConf setting.
  std::string of_libc = "/etc/resolv.conf";
  std::string of_systemd = "/run/systemd/resolve/resolv.conf";  // The servers behind systemd-resolved's stub.
};

// What the pod inherits of the node's resolver. Blocks.
Result<DnsConfig> ReadNodeResolver(const PodSpec& spec, const ResolverFiles& files);

}  // namespace podloop
