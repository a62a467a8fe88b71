#include "agent/node/addresses.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>

#include <algorithm>

#include "base/log.h"
#include "base/proc.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr Duration kLongestAddressPause = 10s;

bool IsIpv6(std::string_view ip) { return ip.find(':') != std::string_view::npos; }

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

NetworkView ViewNetwork() {
  NetworkView network{.hosts = ReadTrimmed("/etc/hosts"),
                      .routes = ReadTrimmed("/proc/net/route"),
                      .ipv6_routes = ReadTrimmed("/proc/net/ipv6_route")};
  ifaddrs* list = nullptr;
  if (getifaddrs(&list) != 0) return network;
  for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || (entry->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP) continue;
    std::string ip = GlobalAddressText(entry->ifa_addr);
    if (!ip.empty()) network.addresses.push_back({entry->ifa_name, std::move(ip)});
  }
  freeifaddrs(list);
  return network;
}

bool HostsNames(std::string_view hosts, std::string_view ip, std::string_view name) {
  return std::ranges::any_of(Split(hosts, '\n'), [&](std::string_view line) {
    const auto words = Words(line.substr(0, line.find('#')));
    return !words.empty() && words[0] == ip &&
           std::ranges::any_of(words, [&](std::string_view word) { return EqualsIgnoringCase(word, name); });
  });
}

// The lowest metric among the interface's default routes.
std::optional<uint64_t> DefaultRouteMetric(const NetworkView& network, const NetworkView::Address& address) {
  std::optional<uint64_t> lowest;
  const bool v6 = IsIpv6(address.ip);
  for (const std::string_view line : Split(v6 ? network.ipv6_routes : network.routes, '\n')) {
    const auto columns = Words(line);
    if (columns.size() < 10 || columns[v6 ? 9 : 0] != address.interface) continue;
    if (v6 ? columns[1] != "00" : columns[7] != "00000000") continue;
    const uint64_t metric = std::strtoull(std::string(columns[v6 ? 5 : 6]).c_str(), nullptr, v6 ? 16 : 10);
    lowest = std::min(metric, lowest.value_or(metric));
  }
  return lowest;
}

bool IsContainerInterface(std::string_view name) {
  constexpr std::string_view kPrefixes[] = {"br-",  "cali",  "cilium", "cni",  "docker", "flannel",
                                            "kube", "lxcbr", "podman", "veth", "virbr"};
  return std::ranges::any_of(kPrefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

}  // namespace

std::vector<std::string> ChooseNodeIps(const std::vector<std::string>& wanted, const std::string& node_name,
                                       const NetworkView& network) {
  const bool prefer_v6 = !wanted.empty() && wanted[0] == "::";
  if (!wanted.empty() && !prefer_v6 && wanted[0] != "0.0.0.0") return wanted;
  enum Merit { kIsTheName, kHasTheName, kHasDefaultRoute, kOnly };
  std::optional<std::tuple<Merit, bool, uint64_t>> best;
  std::vector<std::string> chosen;
  for (const NetworkView::Address& address : network.addresses) {
    const auto metric = DefaultRouteMetric(network, address);
    const Merit merit = address.ip == node_name                            ? kIsTheName
                        : HostsNames(network.hosts, address.ip, node_name) ? kHasTheName
                        : metric                                           ? kHasDefaultRoute
                                                                           : kOnly;
    // The kubelet gives up without a default route, which an offline machine often lacks.
    if (merit == kOnly && IsContainerInterface(address.interface)) continue;
    const std::tuple rank(merit, IsIpv6(address.ip) != prefer_v6, metric.value_or(UINT64_MAX));
    if (best && *best <= rank) continue;
    best = rank;
    chosen = {address.ip};
  }
  return chosen;
}

NodeAddresses::NodeAddresses(Loop& loop, NodeFacts& node, const NodeSettings& settings, std::function<void()> on_found)
    : node_(node), wanted_(settings.ips), on_found_(std::move(on_found)), retry_(loop, [this] {
        if (!Look()) return;
        log::Info("the node's address is {}", node_.ips.front());
        on_found_();
      }) {
  if (!Look()) log::Warn("the machine has no network address yet");
}

bool NodeAddresses::Look() {
  const NetworkView network = ViewNetwork();
  node_.ips = ChooseNodeIps(wanted_, node_.name, network);
  for (const std::string& ip : node_.ips) {
    if (std::ranges::count(network.addresses, ip, &NetworkView::Address::ip) == 0) {
      log::Warn("--node-ip: no network interface has the address {} at present", ip);
    }
  }
  if (!node_.ips.empty()) return true;
  retry_.Start(pause_);
  pause_ = std::min(2 * pause_, kLongestAddressPause);
  return false;
}

}  // namespace podloop
