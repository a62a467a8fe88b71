#include "agent/services/address_book.h"

#include <fmt/core.h>

#include <algorithm>

namespace podloop::services {
namespace {

constexpr const char* kAddressRecord = "addresses";
// As in Kubernetes, the first few are chosen last, since manifests ask for them by number.
constexpr uint32_t kReservedNodePorts = 86;
constexpr uint32_t kMostReservedAddresses = 256;

void PlaceAddresses(Leases& leases, Ipv4Range range, std::span<PlacedService> services, LocalAddresses& locals,
                    std::span<const MachineRoute> routes) {
  std::vector<Leases::Request> requests;
  std::vector<std::optional<Ipv4>*> answers;
  for (PlacedService& service : services) {
    if (service.spec().headless || !service.problem.empty()) continue;
    const std::string name = "service " + service.spec().FullName();
    requests.push_back({name, name});
    if (!service.spec().cluster_ip.empty())
      requests.back().wanted = Ipv4::Parse(service.spec().cluster_ip).value_or(Ipv4()).bits;
    answers.push_back(&service.address);
  }
  for (auto& [local, address] : locals) {
    const std::string name = fmt::format("pod {}/{}", local.first, local.second);
    requests.push_back({name, name});
    answers.push_back(&address);
  }
  const auto size = static_cast<uint32_t>(range.size() - 2);
  const Leases::Pool pool{range.first.bits + 1, size, std::min(size / 16, kMostReservedAddresses),
                          [&](uint32_t bits) { return HiddenRoute({bits}, range, routes) == nullptr; }};
  const std::vector<std::optional<uint32_t>> numbers = leases.Assign(requests, pool);
  for (size_t i = 0; i < numbers.size(); ++i)
    *answers[i] = numbers[i] ? std::optional(Ipv4{*numbers[i]}) : std::nullopt;
}

void PlaceNodePorts(Leases& leases, std::span<PlacedService> services,
                    const std::function<std::vector<HeldPort>()>& held) {
  std::vector<Leases::Request> requests;
  std::vector<std::pair<PlacedService*, ServicePort*>> answers;
  std::set<uint32_t> in_use;
  for (PlacedService& service : services) {
    for (ServicePort& port : service.ports) {
      const int wanted = std::exchange(port.node_port, 0);
      if (!service.address) continue;
      for (const Door& door : DoorsOf(service.spec(), port)) in_use.insert(door.port);
      if (service.spec().type == Service::Type::kClusterIp) continue;
      const std::string owner = service.spec().FullName();
      requests.push_back({fmt::format("{} {}/{}", owner, port.port, ProtocolWord(port.protocol)), owner});
      if (wanted != 0) requests.back().wanted = wanted;
      answers.emplace_back(&service, &port);
    }
  }
  bool asked = false;
  const auto is_free = [&](uint32_t number) {
    if (!std::exchange(asked, true)) {
      for (const HeldPort& port : held()) in_use.insert(port.door.port);
    }
    return !in_use.contains(number);
  };
  const auto numbers =
      leases.Assign(requests, {kFirstNodePort, kLastNodePort - kFirstNodePort + 1, kReservedNodePorts, is_free});
  for (size_t i = 0; i < numbers.size(); ++i) {
    const auto& [service, port] = answers[i];
    port->node_port = static_cast<int>(numbers[i].value_or(0));
    if (!numbers[i]) service->problem = fmt::format("the node port for its port {} is another Service's", port->port);
  }
}

std::string AddressProblem(const PlacedService& service, Ipv4Range range) {
  if (service.spec().headless || service.address) return {};
  if (!service.spec().cluster_ip.empty())
    return fmt::format("its clusterIP is another's, or is not in {}", range.Text());
  return fmt::format("each address of {} is taken or in one of this machine's networks; change --service-cidr",
                     range.Text());
}

// Check refuses these, but two releases may both have passed it.
void NoteSharedDoors(std::span<PlacedService> services) {
  std::map<std::tuple<Protocol, std::optional<Ipv4>, int>, const PlacedService*> holders;
  for (PlacedService& service : services) {
    if (!service.address) continue;
    for (const ServicePort& port : service.ports) {
      for (const Door& door : DoorsOf(service.spec(), port)) {
        const PlacedService* holder =
            holders.try_emplace({port.protocol, door.address, door.port}, &service).first->second;
        if (holder != &service)
          service.problem = fmt::format("port {} leads to Service {}", door.port, holder->spec().FullName());
      }
    }
  }
}

}  // namespace

AddressBook::AddressBook(Checkpoints& checkpoints, Ipv4Range range) : checkpoints_(checkpoints), range_(range) {
  checkpoints_.Load(kKind, [this](const Checkpoints::Record& record) {
    addresses_ = Leases::Decode(JsonView(record.data)["addresses"]);
    node_ports_ = Leases::Decode(JsonView(record.data)["nodePorts"]);
  });
}

void AddressBook::Place(std::span<PlacedService> services, LocalAddresses& locals, std::span<const MachineRoute> routes,
                        const std::function<std::vector<HeldPort>()>& held) {
  std::map<std::string, std::string_view> apps;
  for (PlacedService& service : services) {
    const auto [holder, added] = apps.emplace(service.spec().FullName(), service.app);
    service.problem = added ? "" : fmt::format("app {} has a Service of that name", holder->second);
    service.address.reset();
    service.ports = PortsOf(service.wanted);
  }
  PlaceAddresses(addresses_, range_, services, locals, routes);
  for (PlacedService& service : services) {
    if (service.problem.empty()) service.problem = AddressProblem(service, range_);
  }
  PlaceNodePorts(node_ports_, services, held);
  NoteSharedDoors(services);
  const bool addresses_changed = addresses_.TakeChanged();
  if (!node_ports_.TakeChanged() && !addresses_changed) return;
  checkpoints_.Save(kKind, kAddressRecord,
                    json::object{{"addresses", addresses_.Encode()}, {"nodePorts", node_ports_.Encode()}});
}

Status AddressBook::CheckRoom(std::vector<PlacedService> services, LocalAddresses locals,
                              std::span<const MachineRoute> routes) const {
  Leases trial = addresses_;
  PlaceAddresses(trial, range_, services, locals, routes);
  for (const PlacedService& service : services) {
    if (service.address || service.spec().headless || !service.problem.empty()) continue;
    return Error{fmt::format("Service {}: {}", service.spec().FullName(), AddressProblem(service, range_)),
                 Code::kInvalid};
  }
  return {};
}

Task<Status> AddressBook::Flush() { return checkpoints_.Flush(kKind, kAddressRecord); }

}  // namespace podloop::services
