#pragma once

#include <functional>

#include "api/node.h"
#include "api/settings.h"
#include "base/loop/loop.h"

namespace podloop {

struct NetworkView {
  struct Address {
    std::string interface;
    std::string ip;
  };
  std::vector<Address> addresses;  // Of the interfaces that are up, without loopback and link-local ones.
  std::string hosts;               // /etc/hosts
  std::string routes;              // /proc/net/route
  std::string ipv6_routes;         // /proc/net/ipv6_route
};

// The kubelet's choice, with /etc/hosts in the place of DNS, which can take long and is often wrong at boot.
// `wanted` is --node-ip, where 0.0.0.0 or :: only names the family to prefer.
std::vector<std::string> ChooseNodeIps(const std::vector<std::string>& wanted, const std::string& node_name,
                                       const NetworkView& network);

// Sets NodeFacts::ips at once, and looks again from time to time for as long as the machine has no address.
class NodeAddresses {
 public:
  // `on_found` is called when an address turns up later.
  NodeAddresses(Loop& loop, NodeFacts& node, const NodeSettings& settings, std::function<void()> on_found);

 private:
  bool Look();

  NodeFacts& node_;
  std::vector<std::string> wanted_;
  std::function<void()> on_found_;
  Duration pause_ = 250ms;
  Timer retry_;
};

}  // namespace podloop
