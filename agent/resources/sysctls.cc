#include "agent/resources/sysctls.h"

#include <fmt/core.h>

#include <algorithm>

namespace podloop {
namespace {

constexpr std::string_view kSafeSysctls[] = {
    "kernel.shm_rmid_forced",           "net.ipv4.ip_local_port_range",
    "net.ipv4.ip_local_reserved_ports", "net.ipv4.ip_unprivileged_port_start",
    "net.ipv4.ping_group_range",        "net.ipv4.tcp_fin_timeout",
    "net.ipv4.tcp_keepalive_intvl",     "net.ipv4.tcp_keepalive_probes",
    "net.ipv4.tcp_keepalive_time",      "net.ipv4.tcp_rmem",
    "net.ipv4.tcp_syncookies",          "net.ipv4.tcp_wmem",
};

// In the form with slashes, a dot is part of a name: net/ipv4/conf/eth0.1/rp_filter.
std::string Dotted(std::string_view name) {
  std::string dotted(name);
  const size_t first = name.find_first_of("./");
  if (first == std::string_view::npos || name[first] == '.') return dotted;
  for (char& c : dotted) c = c == '/' ? '.' : c == '.' ? '/' : c;
  return dotted;
}

bool IsNetSysctl(std::string_view name) { return name.starts_with("net."); }

bool IsIpcSysctl(std::string_view name) {
  return name == "kernel.sem" || name.starts_with("kernel.shm") || name.starts_with("kernel.msg") ||
         name.starts_with("fs.mqueue.");
}

bool Covers(std::string_view pattern, std::string_view name) {
  return pattern.ends_with('*') ? name.starts_with(pattern.substr(0, pattern.size() - 1)) : name == pattern;
}

}  // namespace

bool IsNamespacedSysctl(std::string_view pattern) {
  const std::string name = Dotted(pattern);
  return IsNetSysctl(name) || IsIpcSysctl(name);
}

Status CheckSysctls(const PodSpec& spec, const std::vector<std::string>& allowed_unsafe) {
  for (const auto& sysctl : spec.security.sysctls) {
    const std::string name = Dotted(sysctl.first);
    const auto covers = [&](std::string_view pattern) { return Covers(Dotted(pattern), name); };
    std::string_view problem;
    if (std::ranges::none_of(kSafeSysctls, covers) && std::ranges::none_of(allowed_unsafe, covers)) {
      problem = "not allowlisted";
    } else if (spec.host_network && IsNetSysctl(name)) {
      problem = "not allowed with host net enabled";
    } else if (spec.host_ipc && IsIpcSysctl(name)) {
      problem = "not allowed with host ipc enabled";
    }
    if (!problem.empty()) return Error{fmt::format("forbidden sysctl: \"{}\" {}", name, problem), Code::kDenied};
  }
  return {};
}

}  // namespace podloop
