#include "api/node.h"

#include <algorithm>

namespace podloop {

std::vector<std::string> ServingHosts(const NodeFacts& node) {
  std::vector<std::string> hosts;
  const auto add = [&](const std::string& host) {
    if (std::ranges::count(hosts, host) == 0) hosts.push_back(host);
  };
  if (node.cloud_addresses) {
    // Those who approve requests compare them with the Node, so nothing is added to what it says.
    if (std::ranges::none_of(*node.cloud_addresses, &NodeAddress::IsIp)) return hosts;
    for (const NodeAddress& entry : *node.cloud_addresses) add(entry.address);
  } else if (!node.ips.empty()) {
    hosts = node.ips;
    add(node.name);
  }
  return hosts;
}

}  // namespace podloop
