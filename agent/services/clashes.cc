#include "agent/services/clashes.h"

#include <fmt/core.h>

#include <algorithm>

#include "api/apps/app.h"

namespace podloop::services {
namespace {

const Service* NamesakeIn(std::span<const ServicePtr> services, const Service& service) {
  const auto found = std::ranges::find(services, service.FullName(), &Service::FullName);
  return found == services.end() ? nullptr : found->get();
}

void AddDoors(const Service& service, const std::vector<ServicePort>& ports, const std::string& holder,
              std::vector<HeldPort>& held) {
  for (const ServicePort& port : ports) {
    for (const Door& door : DoorsOf(service, port)) held.push_back({port.protocol, door, holder});
  }
}

const HeldPort* HolderOf(const HeldPort& asked, const std::vector<HeldPort>& held, const Surroundings& around) {
  const auto found = std::ranges::find_if(held, [&](const HeldPort& other) {
    if (other.protocol != asked.protocol || other.door.port != asked.door.port) return false;
    const std::optional<Ipv4>& ours = asked.door.address;
    const std::optional<Ipv4>& theirs = other.door.address;
    return ours.has_value() == theirs.has_value() ? ours == theirs : around.is_own(ours ? *ours : *theirs);
  });
  return found == held.end() ? nullptr : &*found;
}

std::string AddressClash(const std::string& app, const Service& service, std::span<const ServicePtr> siblings,
                         const Surroundings& around) {
  if (service.headless || service.cluster_ip.empty() || KeepsAddress(service, around.before)) return {};
  const std::optional<Ipv4> address = Ipv4::Parse(service.cluster_ip);
  const Ipv4Range& range = around.range;
  if (!address || address->bits - range.first.bits - 1 >= range.size() - 2) {
    return fmt::format("spec.clusterIP {} is not an address of {}; leave it out, or change --service-cidr",
                       service.cluster_ip, range.Text());
  }
  for (const PlacedService& other : around.placed) {
    if (other.address != address) continue;
    if (other.spec().FullName() == service.FullName()) return {};
    const auto stays = [&](const ServicePtr& sibling) {
      return sibling->FullName() == other.spec().FullName() && !sibling->headless && sibling->cluster_ip.empty();
    };
    if (other.app == app && std::ranges::none_of(siblings, stays)) continue;
    return fmt::format("spec.clusterIP {} belongs to Service {} of app {}", service.cluster_ip, other.spec().FullName(),
                       other.app);
  }
  for (const ServicePtr& sibling : siblings) {
    if (sibling.get() == &service || sibling->cluster_ip != service.cluster_ip) continue;
    return fmt::format("spec.clusterIP {} is also that of Service {}", service.cluster_ip, sibling->FullName());
  }
  const MachineRoute* route = HiddenRoute(*address, range, around.routes);
  if (route == nullptr) return {};
  return fmt::format("spec.clusterIP {} is in this machine's network {}", service.cluster_ip, route->range.Text());
}

struct ServiceDoors {
  std::vector<HeldPort> of_others;  // Other apps'.
  std::vector<HeldPort> had;        // The app's own, as they are placed.
  std::vector<HeldPort> asked;      // Of the Services that have passed so far.
};

std::string PortClash(const Service& service, ServiceDoors& doors, const Surroundings& around) {
  for (const ServicePort& port : service.ports) {
    if (port.node_port != 0 && (port.node_port < kFirstNodePort || port.node_port > kLastNodePort)) {
      return fmt::format("nodePort {} is not between {} and {}", port.node_port, kFirstNodePort, kLastNodePort);
    }
  }
  std::vector<HeldPort> asked;
  AddDoors(service, service.ports, "Service " + service.FullName(), asked);
  std::vector<HeldPort> asked_before;
  if (const Service* earlier = NamesakeIn(around.before, service)) AddDoors(*earlier, earlier->ports, "", asked_before);
  for (const HeldPort& port : asked) {
    const bool is_new = HolderOf(port, asked_before, around) == nullptr;
    const HeldPort* holder = HolderOf(port, doors.asked, around);
    if (holder == nullptr && is_new) holder = HolderOf(port, doors.of_others, around);
    // What listens behind a port that the app has already loses nothing more.
    if (holder == nullptr && is_new && HolderOf(port, doors.had, around) == nullptr)
      holder = HolderOf(port, around.held, around);
    if (holder == nullptr) continue;
    return fmt::format("{} port {} of {} is in use by {}; choose another port", ProtocolWord(port.protocol),
                       port.door.port, port.door.address ? port.door.address->Text() : "this machine", holder->holder);
  }
  doors.asked.insert(doors.asked.end(), asked.begin(), asked.end());
  return {};
}

std::string NameClash(const std::string& app, const Service& service, const Surroundings& around) {
  const Service* earlier = NamesakeIn(around.before, service);
  for (const PlacedService& other : around.placed) {
    if (other.app == app) continue;
    if (earlier == nullptr && other.spec().ns == service.ns && other.spec().name == service.name) {
      return fmt::format("app {} has a Service of that name; rename one, or give it another namespace", other.app);
    }
    // A node port's number is one Service's, whatever the protocol.
    for (const ServicePort& port : service.ports) {
      if (port.node_port == 0 || std::ranges::count(other.ports, port.node_port, &ServicePort::node_port) == 0)
        continue;
      if (earlier != nullptr && std::ranges::count(earlier->ports, port.node_port, &ServicePort::node_port) > 0)
        continue;
      return fmt::format("nodePort {} belongs to Service {} of app {}", port.node_port, other.spec().FullName(),
                         other.app);
    }
  }
  return {};
}

}  // namespace

const MachineRoute* HiddenRoute(Ipv4 address, Ipv4Range range, std::span<const MachineRoute> routes) {
  const auto found = std::ranges::find_if(routes, [&](const MachineRoute& route) {
    return route.range.Contains(address) && (route.on_link || route.range.prefix >= range.prefix);
  });
  return found == routes.end() ? nullptr : &*found;
}

bool KeepsAddress(const Service& service, std::span<const ServicePtr> before) {
  const Service* earlier = NamesakeIn(before, service);
  return earlier != nullptr && earlier->headless == service.headless && earlier->cluster_ip == service.cluster_ip;
}

Status FindClash(const std::string& app, std::span<const ServicePtr> services, const Surroundings& around) {
  size_t count = services.size();
  ServiceDoors doors;
  for (const PlacedService& other : around.placed) {
    const std::string holder = fmt::format("Service {} of app {}", other.spec().FullName(), other.app);
    AddDoors(other.spec(), other.ports, holder, other.app == app ? doors.had : doors.of_others);
    count += other.app == app ? 0 : 1;
  }
  if (count > kMaxServices) {
    return Error{fmt::format("the machine would have {} Services, and the limit is {}", count, kMaxServices),
                 Code::kInvalid};
  }
  for (const ServicePtr& service : services) {
    std::string clash = NameClash(app, *service, around);
    if (clash.empty()) clash = AddressClash(app, *service, services, around);
    if (clash.empty()) clash = PortClash(*service, doors, around);
    if (!clash.empty()) return Error{fmt::format("Service {}: {}", service->FullName(), clash), Code::kInvalid};
  }
  return {};
}

}  // namespace podloop::services
