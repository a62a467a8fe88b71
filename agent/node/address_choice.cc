#include "agent/node/address_choice.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"

namespace podloop {
namespace {

bool IsIpv6(std::string_view ip) { return ip.find(':') != std::string_view::npos; }

std::set<std::string_view> IpsNamedInHosts(const NetworkView& network, std::string_view node_name) {
  const auto is_ours = [&](std::string_view name) {
    return EqualsIgnoringCase(name, node_name) || EqualsIgnoringCase(name, network.host_name);
  };
  std::set<std::string_view> ips;
  for (const std::string_view line : Split(network.hosts, '\n')) {
    const auto words = Words(line.substr(0, line.find('#')));
    if (std::ranges::any_of(words, is_ours)) ips.insert(words[0]);
  }
  return ips;
}

// How the kernel spells a table of routes.
struct RouteTableForm {
  size_t interface_column;
  size_t prefix_column;
  std::string_view empty_prefix;
  size_t metric_column;
  int metric_base;
};
constexpr RouteTableForm kIpv4Routes{0, 7, "00000000", 6, 10};
constexpr RouteTableForm kIpv6Routes{9, 1, "00", 5, 16};

// For each interface that has default routes, their lowest metric.
std::map<std::string_view, uint64_t> DefaultRouteMetrics(std::string_view table, const RouteTableForm& form) {
  std::map<std::string_view, uint64_t> metrics;
  for (const std::string_view line : Split(table, '\n')) {
    const auto columns = Words(line);
    if (columns.size() < 10 || columns[form.prefix_column] != form.empty_prefix) continue;
    const uint64_t metric = std::strtoull(std::string(columns[form.metric_column]).c_str(), nullptr, form.metric_base);
    uint64_t& lowest = metrics.try_emplace(columns[form.interface_column], metric).first->second;
    lowest = std::min(lowest, metric);
  }
  return metrics;
}

enum class Merit { kIsTheName, kHasTheName, kHasDefaultRoute, kNone };

// The lowest wins.
struct AddressRank {
  Merit merit;
  bool of_other_family;
  uint64_t route_metric;
  bool fleeting;
  bool is_a_change;
  auto operator<=>(const AddressRank&) const = default;
};

bool IsContainerInterface(std::string_view name) {
  constexpr std::string_view kPrefixes[] = {"br-",  "cali",  "cilium", "cni",  "docker", "flannel",
                                            "kube", "lxcbr", "podman", "veth", "virbr"};
  return std::ranges::any_of(kPrefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

// As the kubelet's GetNodeHostIPs: internal before external ones, and one of each family.
std::vector<std::string> HostIpsAmong(const std::vector<NodeAddress>& addresses) {
  std::vector<std::string> ips;
  for (const std::string_view type : {"InternalIP", "ExternalIP"}) {
    for (const NodeAddress& entry : addresses) {
      if (entry.type != type || entry.address.empty()) continue;
      if (std::ranges::count(ips, IsIpv6(entry.address), IsIpv6) == 0) ips.push_back(entry.address);
    }
  }
  return ips;
}

bool MachineHolds(const NetworkView& network, const std::string& ip) {
  return ip.starts_with("127.") || std::ranges::count(network.addresses, ip, &NetworkView::Address::ip) > 0 ||
         std::ranges::count(network.other_ips, ip) > 0;
}

}  // namespace

std::vector<std::string> ChooseNodeIps(const std::vector<std::string>& wanted, const std::string& node_name,
                                       const NetworkView& network, const std::string& current) {
  const bool prefer_v6 = !wanted.empty() && wanted[0] == "::";
  if (!wanted.empty() && !prefer_v6 && wanted[0] != "0.0.0.0") return wanted;
  const bool keep_family = !current.empty() && IsIpv6(current) == prefer_v6;
  const auto named = IpsNamedInHosts(network, node_name);
  const auto v4_metrics = DefaultRouteMetrics(network.routes, kIpv4Routes);
  const auto v6_metrics = DefaultRouteMetrics(network.ipv6_routes, kIpv6Routes);
  std::optional<AddressRank> best;
  std::vector<std::string> chosen;
  for (const NetworkView::Address& address : network.addresses) {
    const bool other_family = IsIpv6(address.ip) != prefer_v6;
    const auto& metrics = IsIpv6(address.ip) ? v6_metrics : v4_metrics;
    const auto route = metrics.find(address.interface);
    const Merit merit = address.ip == node_name      ? Merit::kIsTheName
                        : named.contains(address.ip) ? Merit::kHasTheName
                        : route != metrics.end()     ? Merit::kHasDefaultRoute
                                                     : Merit::kNone;
    // The kubelet gives up without a default route, which an offline machine often lacks.
    if (merit == Merit::kNone && IsContainerInterface(address.interface)) continue;
    if (other_family && keep_family) continue;
    const AddressRank rank{merit, other_family, route != metrics.end() ? route->second : UINT64_MAX, address.fleeting,
                           address.ip != current};
    if (best && *best <= rank) continue;
    best = rank;
    chosen = {address.ip};
  }
  return chosen;
}

SettledAddresses SettleAddresses(const std::vector<std::string>& wanted, const NodeFacts& node,
                                 const NetworkView& network) {
  SettledAddresses settled;
  if (node.cloud_addresses) settled.ips = HostIpsAmong(*node.cloud_addresses);
  if (settled.ips.empty()) settled.ips = ChooseNodeIps(wanted, node.name, network, node.ips.empty() ? "" : node.ips[0]);
  if (settled.ips.empty()) settled.ips = node.ips;
  if (settled.ips.empty() || MachineHolds(network, settled.ips[0])) return settled;
  // A probe of an address that is not this machine's would fail, or be answered by whoever has it now.
  const std::string& absent = settled.ips[0];
  const auto real = ChooseNodeIps({IsIpv6(absent) ? "::" : "0.0.0.0"}, node.name, network, absent);
  settled.stand_in_ip = real.empty() ? "127.0.0.1" : real[0];
  return settled;
}

}  // namespace podloop
