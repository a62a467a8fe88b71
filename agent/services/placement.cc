#include "agent/services/placement.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/service_variables.h"

namespace podloop::services {
namespace {

// Between a manifest's old pod and its new one, callers are refused rather than sent to the default route.
constexpr Duration kIdleLocalTime = 1min;

}  // namespace

Status Placement::Check(const std::string& app, std::span<const ServicePtr> services,
                        std::span<const ServicePtr> before) const {
  if (services.empty()) return {};
  Surroundings around{.range = book_.range(),
                      .placed = placed_,
                      .before = before,
                      .routes = network_.Routes(),
                      .is_own = [this](Ipv4 address) { return network_.IsOwn(address); }};
  const auto has_doors = [](const ServicePtr& service) {
    return service->type != Service::Type::kClusterIp || !service->external_ips.empty();
  };
  if (std::ranges::any_of(services, has_doors)) around.held = HeldPorts(app);
  if (Status fits = FindClash(app, services, around); !fits) return fits;
  if (std::ranges::all_of(services, &Service::headless)) return {};

  std::vector<PlacedService> trial;
  for (const PlacedService& other : placed_) {
    if (other.app != app && other.address) trial.push_back({other.app, {other.wanted.service}});
  }
  for (const ServicePtr& service : services) {
    const auto is_it_without_address = [&](const PlacedService& placed) {
      return placed.app == app && placed.spec().FullName() == service->FullName() && !placed.address;
    };
    const bool lacks_one_already =
        KeepsAddress(*service, before) && std::ranges::any_of(placed_, is_it_without_address);
    if (!lacks_one_already) trial.push_back({app, {service}});
  }
  return book_.CheckRoom(std::move(trial), locals_, around.routes);
}

// An app's own host ports may be what its Service is to replace.
std::vector<HeldPort> Placement::HeldPorts(const std::string& but_of_app) const {
  const auto specific = [](std::optional<Ipv4> address) { return address == Ipv4() ? std::nullopt : address; };
  std::vector<HeldPort> held;
  std::set<std::pair<Protocol, int>> own;
  for (const auto& [uid, entry] : statuses_.entries()) {
    if (IsTerminal(entry.status.phase)) continue;
    for (const Container& container : entry.pod->spec.containers) {
      for (const ContainerPort& port : container.ports) {
        const std::optional<Ipv4> address = Ipv4::Parse(port.host_ip.empty() ? "0.0.0.0" : port.host_ip);
        if (port.host_port == 0 || !address || address->IsLoopback()) continue;
        if (entry.pod->IsFromApp() && entry.pod->origin == but_of_app) {
          own.emplace(port.protocol, port.host_port);
        } else {
          held.push_back({port.protocol, {specific(address), port.host_port}, "pod " + entry.pod->FullName()});
        }
      }
    }
  }
  for (const ListeningPort& port : network_.Listeners()) {
    if (own.contains({port.protocol, port.port})) continue;
    held.push_back({port.protocol, {specific(port.address), port.port}, "a program that listens on it"});
  }
  return held;
}

bool Placement::Set(const std::string& app, std::vector<WantedService> services) {
  const auto is_its = [&](const PlacedService& service) { return service.app == app; };
  const auto first = std::ranges::find_if(placed_, is_its);
  const auto last = std::find_if_not(first, placed_.end(), is_its);
  if (std::ranges::equal(std::span(first, last), services, {}, &PlacedService::wanted)) return false;
  auto place = placed_.erase(first, last);
  for (WantedService& wanted : services) place = std::next(placed_.insert(place, {app, std::move(wanted)}));
  Place();
  return true;
}

void Placement::Place() {
  const std::vector<MachineRoute> routes = network_.Routes();
  book_.Place(placed_, locals_, routes, [this] { return HeldPorts(""); });
  // Callers know the address, so it stays although the machine has since joined a network that has it.
  for (const PlacedService& service : placed_) {
    const auto* route = service.address ? HiddenRoute(*service.address, book_.range(), routes) : nullptr;
    if (route == nullptr || !told_hidden_.insert(route->range).second) continue;
    recorder_.Send(nullptr, {Event::Kind::kWarning, "AddressClash",
                             fmt::format("Service {} hides {} of this machine's network {}; change --service-cidr",
                                         service.spec().FullName(), service.address->Text(), route->range.Text())});
  }
}

void Placement::AddLocalName(const PodEntry& entry) {
  if (HasLocalName(entry) && locals_.try_emplace({entry.pod->ns, entry.pod->manifest_name}).second) Place();
}

std::optional<TimePoint> Placement::DropIdleLocalNames(TimePoint now) {
  if (locals_.empty()) return std::nullopt;
  const auto named = LocalPods(statuses_.entries());
  for (const auto& [name, address] : locals_) {
    if (named.contains(name)) {
      idle_locals_.erase(name);
    } else {
      idle_locals_.try_emplace(name, now + kIdleLocalTime);
    }
  }
  std::optional<TimePoint> next;
  for (const auto& [name, end] : idle_locals_) {
    if (end <= now) {
      locals_.erase(name);
    } else {
      next = std::min(next.value_or(end), end);
    }
  }
  std::erase_if(idle_locals_, [&](const auto& idle) { return idle.second <= now; });
  return next;
}

StringMap Placement::VariablesFor(const Pod& pod) const {
  StringMap variables;
  for (const PlacedService& service : placed_) {
    if (!pod.spec.service_links || !service.address || service.spec().ns != pod.ns) continue;
    std::vector<LinkedPort> ports;
    ports.reserve(service.ports.size());
    for (const ServicePort& port : service.ports) {
      ports.push_back({port.name, std::string(ProtocolWord(port.protocol)), port.port});
    }
    variables.merge(ServiceLinkVariables(service.spec().name, service.address->Text(), ports));
  }
  return variables;
}

}  // namespace podloop::services
