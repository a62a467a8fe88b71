#include "agent/node/network_view.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <ifaddrs.h>
#include <linux/if_addr.h>
#include <net/if.h>

#include <map>

#include "agent/node/machine.h"
#include "base/proc.h"
#include "base/text.h"

namespace podloop {
namespace {

// Empty for a link-local address and for other families.
std::string GlobalAddressText(const sockaddr* address) {
  char text[INET6_ADDRSTRLEN] = "";
  if (address->sa_family == AF_INET) {
    inet_ntop(AF_INET, &reinterpret_cast<const sockaddr_in*>(address)->sin_addr, text, sizeof text);
  } else if (address->sa_family == AF_INET6) {
    inet_ntop(AF_INET6, &reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr, text, sizeof text);
  }
  const std::string ip = text;
  return ip.starts_with("169.254.") || ip.starts_with("fe80:") ? "" : ip;
}

// The IFA_F_ flags, which getifaddrs leaves out, by the address in 32 hex digits.
std::map<std::string, uint64_t> Ipv6Flags() {
  std::map<std::string, uint64_t> flags;
  const std::string table = ReadTrimmed("/proc/net/if_inet6");
  for (const std::string_view line : Split(table, '\n')) {
    const auto columns = Words(line);
    if (columns.size() > 4) flags.emplace(columns[0], std::strtoull(std::string(columns[4]).c_str(), nullptr, 16));
  }
  return flags;
}

uint64_t FlagsOf(const sockaddr* address, const std::map<std::string, uint64_t>& ipv6_flags) {
  if (address->sa_family != AF_INET6) return 0;
  std::string digits;
  for (const uint8_t byte : reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr.s6_addr) {
    digits += fmt::format("{:02x}", byte);
  }
  const auto found = ipv6_flags.find(digits);
  return found == ipv6_flags.end() ? 0 : found->second;
}

}  // namespace

NetworkView ViewNetwork() {
  NetworkView network{.hosts = ReadTrimmed("/etc/hosts"),
                      .routes = ReadTrimmed("/proc/net/route"),
                      .ipv6_routes = ReadTrimmed("/proc/net/ipv6_route"),
                      .host_name = HostName()};
  const auto ipv6_flags = Ipv6Flags();
  ifaddrs* list = nullptr;
  if (getifaddrs(&list) != 0) return network;
  for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
    std::string ip = entry->ifa_addr != nullptr ? GlobalAddressText(entry->ifa_addr) : "";
    if (ip.empty()) continue;
    const uint64_t flags = FlagsOf(entry->ifa_addr, ipv6_flags);
    // It cannot be reached until the kernel has found that no neighbour has it.
    if ((flags & IFA_F_TENTATIVE) != 0) continue;
    if ((entry->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP) {
      network.addresses.push_back(
          {entry->ifa_name, std::move(ip), (flags & (IFA_F_TEMPORARY | IFA_F_DEPRECATED)) != 0});
    } else {
      network.other_ips.push_back(std::move(ip));
    }
  }
  freeifaddrs(list);
  return network;
}

}  // namespace podloop
