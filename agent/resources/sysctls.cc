#include "agent/resources/sysctls.h"

#include <fmt/core.h>

#include <algorithm>

#include "api/sysctl_names.h"

namespace podloop {
namespace {

constexpr std::string_view kSafeSysctls[] = {
    "kernel.shm_rmid_forced",
    "net.ipv4.ip_local_port_range",
    "net.ipv4.ip_local_reserved_ports",
    "net.ipv4.ip_unprivileged_port_start",
    "net.ipv4.ping_group_range",
    "net.ipv4.tcp_fin_timeout",
    "net.ipv4.tcp_keepalive_intvl",
    "net.ipv4.tcp_keepalive_probes",
    "net.ipv4.tcp_keepalive_time",
    "net.ipv4.tcp_notsent_lowat",
    "net.ipv4.tcp_rmem",
    "net.ipv4.tcp_slow_start_after_idle",
    "net.ipv4.tcp_syncookies",
    "net.ipv4.tcp_wmem",
};

bool Covers(std::string_view pattern, std::string_view name) {
  return pattern.ends_with('*') ? name.starts_with(pattern.substr(0, pattern.size() - 1)) : name == pattern;
}

std::string_view HostRefusal(SysctlNamespace space) {
  if (space == SysctlNamespace::kIpc) return "not allowed with host ipc enabled";
  if (space == SysctlNamespace::kUser) return "not allowed unless hostUsers is false";
  return "not allowed with host net enabled";
}

}  // namespace

bool IsNamespacedSysctl(std::string_view pattern) {
  return NamespaceOfSysctl(DottedSysctl(pattern)) != SysctlNamespace::kNone;
}

Status CheckSysctls(const PodSpec& spec, const std::vector<std::string>& allowed_unsafe) {
  for (const auto& sysctl : spec.security.sysctls) {
    const std::string name = DottedSysctl(sysctl.first);
    const auto covers = [&](std::string_view pattern) { return Covers(DottedSysctl(pattern), name); };
    std::string_view problem;
    if (std::ranges::none_of(kSafeSysctls, covers) && std::ranges::none_of(allowed_unsafe, covers)) {
      problem = "not allowlisted";
    } else if (const SysctlNamespace space = NamespaceOfSysctl(name); ReachesHost(spec, space)) {
      problem = HostRefusal(space);
    }
    if (!problem.empty()) return Error{fmt::format("forbidden sysctl: \"{}\" {}", name, problem), Code::kDenied};
  }
  return {};
}

}  // namespace podloop
