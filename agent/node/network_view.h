#pragma once

#include <string>
#include <vector>

namespace podloop {

struct NetworkView {
  struct Address {
    std::string interface;
    std::string ip;
    bool fleeting = false;  // An IPv6 address that is temporary or deprecated.
  };
  std::vector<Address> addresses;        // Of the interfaces that are up, without loopback and link-local ones.
  std::string hosts;                     // /etc/hosts
  std::string routes;                    // /proc/net/route
  std::string ipv6_routes;               // /proc/net/ipv6_route
  std::vector<std::string> other_ips{};  // Those of loopback and of interfaces that are down.
  std::string host_name{};
};

// Blocks.
NetworkView ViewNetwork();

}  // namespace podloop
