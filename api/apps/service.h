#pragma once

#include <memory>
#include <variant>

#include "api/pod.h"

namespace podloop {

struct ServicePort {
  std::string name;
  Protocol protocol = Protocol::kTcp;
  int port = 0;
  std::variant<int, std::string> target;  // A number, or the name of a container's port.
  int node_port = 0;                      // 0: the node chooses, if the type has one.
  bool operator==(const ServicePort&) const = default;
};

struct Service {
  enum class Type { kClusterIp, kNodePort, kLoadBalancer };

  std::string ns;
  std::string name;
  Type type = Type::kClusterIp;
  bool headless = false;
  std::string cluster_ip;  // Empty: the node chooses.
  StringMap selector;      // An empty one selects nothing.
  std::vector<ServicePort> ports;
  std::vector<std::string> external_ips;
  std::vector<std::string> source_ranges;  // loadBalancerSourceRanges
  bool publish_not_ready = false;
  std::optional<Seconds> client_affinity;  // Set for sessionAffinity: ClientIP.
  bool operator==(const Service&) const = default;

  std::string FullName() const { return ns + "/" + name; }
};
using ServicePtr = std::shared_ptr<const Service>;

}  // namespace podloop
