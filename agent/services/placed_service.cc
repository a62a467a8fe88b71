#include "agent/services/placed_service.h"

#include <algorithm>

namespace podloop::services {

std::vector<ServicePort> PortsOf(const WantedService& wanted) {
  std::vector<ServicePort> ports = wanted.service->ports;
  for (const auto& [uid, versions] : wanted.versions) {
    for (const ServicePtr& version : versions) {
      for (const ServicePort& port : version->ports) {
        const auto same = [&](const ServicePort& known) {
          return known.port == port.port && known.protocol == port.protocol;
        };
        if (std::ranges::none_of(ports, same)) ports.push_back(port);
      }
    }
  }
  return ports;
}

std::vector<Door> DoorsOf(const Service& service, const ServicePort& port) {
  std::vector<Door> doors;
  if (service.headless) return doors;
  if (service.type != Service::Type::kClusterIp && port.node_port != 0) doors.push_back({std::nullopt, port.node_port});
  if (service.type == Service::Type::kLoadBalancer) doors.push_back({std::nullopt, port.port});
  for (const std::string& text : service.external_ips) {
    if (const std::optional<Ipv4> address = Ipv4::Parse(text)) doors.push_back({address, port.port});
  }
  return doors;
}

}  // namespace podloop::services
