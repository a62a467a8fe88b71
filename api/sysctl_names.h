#pragma once

#include <string>
#include <string_view>

#include "api/pod.h"

namespace podloop {

enum class SysctlNamespace { kNone, kNet, kIpc, kUts, kUser };

// In net/ipv4/conf/eth0.100/rp_filter the dot is part of a name; the dotted form writes it as a slash.
inline std::string DottedSysctl(std::string_view name) {
  std::string dotted(name);
  if (name.find('/') < name.find('.')) {
    for (char& c : dotted) c = c == '/' ? '.' : c == '.' ? '/' : c;
  }
  return dotted;
}

inline SysctlNamespace NamespaceOfSysctl(std::string_view dotted) {
  using enum SysctlNamespace;
  if (dotted.starts_with("net.")) return kNet;
  if (dotted.starts_with("user.")) return kUser;
  if (dotted == "kernel.domainname") return kUts;
  const bool ipc = dotted == "kernel.sem" || dotted.starts_with("kernel.shm") || dotted.starts_with("kernel.msg") ||
                   dotted.starts_with("fs.mqueue.");
  return ipc ? kIpc : kNone;
}

// Whether setting it for this pod would set it for the machine.
inline bool ReachesHost(const PodSpec& spec, SysctlNamespace space) {
  using enum SysctlNamespace;
  if (space == kIpc) return spec.host_ipc;
  if (space == kUser) return spec.host_users;
  // A pod on the host's network has the host's name too.
  return space == kNone || spec.host_network;
}

}  // namespace podloop
