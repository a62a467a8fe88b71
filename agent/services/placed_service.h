#pragma once

#include "agent/apps/interfaces/service_sink.h"
#include "agent/services/forwarding.h"

namespace podloop::services {

// A Service with the address and the node ports that it has on this machine.
struct PlacedService {
  std::string app;
  WantedService wanted;
  std::optional<Ipv4> address{};
  std::vector<ServicePort> ports{};  // Of all its versions.
  std::string problem{};             // Why it lacks something that it asks for.

  const Service& spec() const { return *wanted.service; }
};

// The ports of the Service and of its versions, once each.
std::vector<ServicePort> PortsOf(const WantedService& wanted);
// A node port counts once it has a number.
std::vector<Door> DoorsOf(const Service& service, const ServicePort& port);

}  // namespace podloop::services
