#pragma once

// Whether an app can have its Services beside what the machine has. Pure.

#include "agent/services/network.h"
#include "agent/services/placed_service.h"

namespace podloop::services {

inline constexpr int kFirstNodePort = 30000;
inline constexpr int kLastNodePort = 32767;

// A port of the machine that something other than a Service has.
struct HeldPort {
  Protocol protocol = Protocol::kTcp;
  Door door;
  std::string holder;  // Such as "pod default/web".
};

struct Surroundings {
  Ipv4Range range;  // --service-cidr
  std::span<const PlacedService> placed;
  std::span<const ServicePtr> before{};  // As in ServiceSink::Check.
  std::vector<MachineRoute> routes{};
  std::vector<HeldPort> held{};
  std::function<bool(Ipv4)> is_own;
};

// The network of the machine's that the address would hide, or null. A route through a gateway that is wider than the
// whole range counts no more than a default route.
const MachineRoute* HiddenRoute(Ipv4 address, Ipv4Range range, std::span<const MachineRoute> routes);
// Whether `before` has a Service of its name that asks for the same address.
bool KeepsAddress(const Service& service, std::span<const ServicePtr> before);
Status FindClash(const std::string& app, std::span<const ServicePtr> services, const Surroundings& around);

}  // namespace podloop::services
