#pragma once

// Which addresses are the node's. Pure functions.

#include "agent/node/network_view.h"
#include "api/node.h"

namespace podloop {

// The kubelet's choice, with /etc/hosts in the place of DNS, which can take long and is often wrong at boot.
// `wanted` is --node-ip, where 0.0.0.0 or :: only names the family to prefer. `current` wins a tie, and if it is of the
// preferred family, so is the result: the primary family also decides at which address a dual-stack pod is probed.
std::vector<std::string> ChooseNodeIps(const std::vector<std::string>& wanted, const std::string& node_name,
                                       const NetworkView& network, const std::string& current = "");

// NodeFacts::ips and NodeFacts::stand_in_ip.
struct SettledAddresses {
  std::vector<std::string> ips;
  std::string stand_in_ip{};
  bool operator==(const SettledAddresses&) const = default;
};
// The cloud controller's addresses, else the choice above. While there is none, as between two leases, the last stay.
SettledAddresses SettleAddresses(const std::vector<std::string>& wanted, const NodeFacts& node,
                                 const NetworkView& network);

}  // namespace podloop
