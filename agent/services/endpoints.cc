#include "agent/services/endpoints.h"

#include <algorithm>

namespace podloop::services {
namespace {

bool Selects(const Service& service, const Pod& pod) {
  return pod.ns == service.ns && !service.selector.empty() &&
         std::ranges::all_of(service.selector, [&](const auto& wanted) {
           const auto label = pod.labels.find(wanted.first);
           return label != pod.labels.end() && label->second == wanted.second;
         });
}

std::span<const ServicePtr> VersionsFor(const WantedService& wanted, const Pod& pod) {
  const auto own = wanted.versions.find(pod.uid);
  return own != wanted.versions.end() ? std::span(own->second) : std::span(&wanted.service, 1);
}

// 0 if the pod has no port of that name.
int TargetPort(const ServicePort& port, const Pod& pod) {
  if (const int* number = std::get_if<int>(&port.target)) return *number != 0 ? *number : port.port;
  for (const ContainerRole role : {ContainerRole::kRegular, ContainerRole::kSidecar}) {
    for (const Container& container : pod.spec.containers) {
      if (container.role != role) continue;
      for (const ContainerPort& own : container.ports) {
        if (own.name == std::get<std::string>(port.target) && own.protocol == port.protocol) return own.container_port;
      }
    }
  }
  return 0;
}

// The Service's own port for `asked`, which may be of a version that gives it another number. Null if there is none.
const ServicePort* PortFor(const Service& service, const ServicePort& asked) {
  const ServicePort* renumbered = nullptr;
  for (const ServicePort& own : service.ports) {
    if (own.protocol != asked.protocol) continue;
    if (own.port == asked.port) return &own;
    const bool same_door = own.node_port != 0 && own.node_port == asked.node_port;
    if (same_door || (own.name == asked.name && own.target == asked.target)) renumbered = &own;
  }
  return renumbered;
}

// 0 if the pod gets none of this port's traffic.
int ServingPort(const WantedService& wanted, const ServicePort& asked, const PodEntry& entry) {
  for (const ServicePtr& version : VersionsFor(wanted, *entry.pod)) {
    const ServicePort* port = Selects(*version, *entry.pod) ? PortFor(*version, asked) : nullptr;
    if (port == nullptr) continue;
    return !entry.leaving && (version->publish_not_ready || entry.status.IsReady()) ? TargetPort(*port, *entry.pod) : 0;
  }
  return 0;
}

std::optional<std::vector<Ipv4Range>> SourcesOf(const Service& service) {
  if (service.type != Service::Type::kLoadBalancer || service.source_ranges.empty()) return std::nullopt;
  std::vector<Ipv4Range> ranges;
  for (const std::string& text : service.source_ranges) {
    if (const std::optional<Ipv4Range> range = Ipv4Range::Parse(text)) ranges.push_back(*range);
  }
  return ranges;
}

void AddInherited(std::vector<Forward>& forwards, const PodEntries& pods, std::span<const Delivery> inherited) {
  if (inherited.empty()) return;
  std::set<Ipv4> reused;
  for (const auto& [uid, entry] : pods) {
    const std::optional<Ipv4> address = AddressOf(entry);
    if (address && !entry.pod->spec.host_network) reused.insert(*address);
  }
  for (const Delivery& delivery : inherited) {
    if (reused.contains(delivery.backend.address)) continue;
    auto forward = std::ranges::find(forwards, delivery.front, &Forward::front);
    if (delivery.front.port != 0) {
      if (forward != forwards.end()) forward->backends.push_back(delivery.backend);
      continue;
    }
    // A local name is known only by its pod.
    if (forward == forwards.end()) forward = forwards.insert(forward, {delivery.front});
    if (forward->backends.empty()) forward->backends.push_back(delivery.backend);
  }
  for (Forward& forward : forwards) std::ranges::sort(forward.backends);
}

}  // namespace

std::span<const std::string> IpsOf(const PodEntry& entry) {
  const PodCondition* sandbox = entry.status.FindCondition("PodReadyToStartContainers");
  if (IsTerminal(entry.status.phase) || (sandbox != nullptr && sandbox->status == "False")) return {};
  return entry.status.pod_ips;
}

std::optional<Ipv4> AddressOf(const PodEntry& entry) {
  for (const std::string& ip : IpsOf(entry)) {
    if (const std::optional<Ipv4> address = Ipv4::Parse(ip)) return address;
  }
  return std::nullopt;
}

bool IsListed(const PlacedService& service, const PodEntry& entry) {
  for (const ServicePtr& version : VersionsFor(service.wanted, *entry.pod)) {
    // As in Kubernetes, peers can still find one that is saying goodbye.
    if (Selects(*version, *entry.pod)) return version->publish_not_ready || (entry.status.IsReady() && !entry.leaving);
  }
  return false;
}

bool HasLocalName(const PodEntry& entry) {
  return entry.pod->source == Source::kFile && !IsTerminal(entry.status.phase);
}

std::map<LocalName, const PodEntry*> LocalPods(const PodEntries& pods) {
  const auto rank = [](const PodEntry& entry) { return std::pair(!IpsOf(entry).empty(), !entry.leaving); };
  std::map<LocalName, const PodEntry*> named;
  for (const auto& [uid, entry] : pods) {
    if (!HasLocalName(entry)) continue;
    const PodEntry*& holder = named[{entry.pod->ns, entry.pod->manifest_name}];
    if (holder == nullptr || rank(entry) > rank(*holder)) holder = &entry;
  }
  return named;
}

std::vector<Forward> ForwardsOf(const PlacedService& service, const PodEntries& pods) {
  std::vector<Forward> forwards;
  const Service& spec = service.spec();
  for (const ServicePort& port : service.ports) {
    Forward forward{.front = {service.address.value_or(Ipv4()), port.protocol, port.port},
                    .doors = DoorsOf(spec, port),
                    .sources = SourcesOf(spec),
                    .affinity = spec.client_affinity.value_or(0s)};
    for (const auto& [uid, entry] : pods) {
      const int target = ServingPort(service.wanted, port, entry);
      const std::optional<Ipv4> address = target != 0 ? AddressOf(entry) : std::nullopt;
      if (address) forward.backends.push_back({KeyOf(uid), *address, target});
    }
    std::ranges::sort(forward.backends);
    forwards.push_back(std::move(forward));
  }
  return forwards;
}

std::vector<Forward> PlanForwards(std::span<const PlacedService> services, const LocalAddresses& locals,
                                  const PodEntries& pods, std::span<const Delivery> inherited) {
  std::vector<Forward> forwards;
  for (const PlacedService& service : services) {
    if (service.address) std::ranges::move(ForwardsOf(service, pods), std::back_inserter(forwards));
  }
  const auto named = locals.empty() ? std::map<LocalName, const PodEntry*>() : LocalPods(pods);
  for (const auto& [name, stable] : locals) {
    if (!stable) continue;
    Forward& forward = forwards.emplace_back(Forward{.front = {*stable}});
    const auto holder = named.find(name);
    const std::optional<Ipv4> address = holder != named.end() ? AddressOf(*holder->second) : std::nullopt;
    if (address) forward.backends.push_back({KeyOf(holder->second->pod->uid), *address});
  }
  AddInherited(forwards, pods, inherited);
  return forwards;
}

std::vector<MachineRoute> PodRoutes(const std::set<Backend>& backends, std::vector<MachineRoute> routes,
                                    const PodEntries& pods, const std::function<bool(Ipv4)>& is_own) {
  std::map<Ipv4, bool> on_host;
  for (const auto& [uid, entry] : pods) {
    if (const std::optional<Ipv4> address = AddressOf(entry)) on_host[*address] = entry.pod->spec.host_network;
  }
  const auto is_on_host = [&](Ipv4 address) {
    const auto [known, added] = on_host.try_emplace(address);
    if (added) known->second = is_own(address);
    return known->second;
  };
  std::erase_if(routes, [&](const MachineRoute& route) {
    return !route.on_link || route.range.prefix == 32 || std::ranges::none_of(backends, [&](const Backend& backend) {
      return route.range.Contains(backend.address) && !is_on_host(backend.address);
    });
  });
  return routes;
}

}  // namespace podloop::services
