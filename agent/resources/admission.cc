#include "agent/resources/admission.h"

#include <fmt/core.h>

#include <algorithm>

#include "agent/resources/placement.h"
#include "agent/resources/pod_needs.h"
#include "api/pod_facts.h"

namespace podloop {
namespace {

int64_t InUnits(std::string_view resource, const Quantity& amount) {
  return resource == "cpu" ? amount.MilliValue() : amount.Value();
}

// The kubelet names these first, and in this order.
constexpr std::string_view kCoreResources[] = {"pods", "cpu", "memory", "ephemeral-storage"};

std::vector<const ContainerPort*> HostPorts(const Pod& pod) {
  std::vector<const ContainerPort*> ports;
  for (const Container& container : pod.spec.containers) {
    if (container.role != ContainerRole::kRegular && container.role != ContainerRole::kSidecar) continue;
    for (const ContainerPort& port : container.ports) {
      if (port.host_port > 0) ports.push_back(&port);
    }
  }
  return ports;
}

bool IsAnyAddress(std::string_view ip) { return ip.empty() || ip == "0.0.0.0"; }

std::string FieldThatRequests(const PodSpec& spec, std::string_view resource) {
  int inits = 0;
  int regulars = 0;
  for (const Container& container : spec.containers) {
    const bool regular = container.role == ContainerRole::kRegular;
    const int index = regular ? regulars++ : inits++;
    if (!container.resources.requests.contains(resource) && !container.resources.limits.contains(resource)) continue;
    return fmt::format("spec.{}[{}].resources", regular ? "containers" : "initContainers", index);
  }
  return spec.overhead.contains(resource) ? "spec.overhead" : "spec.resources";
}

std::string LackOf(std::string_view resource, __int128 requested, __int128 used, int64_t capacity) {
  return fmt::format("Node didn't have enough resource: {}, requested: {}, used: {}, capacity: {}", resource, requested,
                     used, capacity);
}

Cause PredicateFailed(Reason reason, std::string_view detail) {
  return {reason, fmt::format("Predicate {} failed: node(s) {}", Name(reason), detail)};
}

bool MayPreempt(const Pod& pod, const Pod& other) {
  if (!IsCritical(other)) return true;
  return pod.spec.priority && other.spec.priority && *pod.spec.priority > *other.spec.priority;
}

}  // namespace

bool HasHostPorts(const Pod& pod) { return !HostPorts(pod).empty(); }

std::optional<Cause> Admission::Check(const Pod& pod, const PodUid& replacing) const {
  if (auto refusal = CheckNeeds(pod, node_, settings_, runtime_)) return refusal;
  if (auto refusal = CheckResources(pod, replacing)) return refusal;
  return CheckPlace(pod, replacing);
}

bool Admission::HasRoomFor(const Pod& pod, const PodUid& replacing) const {
  return !CheckResources(pod, replacing) && PortsAreFree(pod, replacing);
}

std::optional<Cause> Admission::CheckGrowth(const Pod& from, const Pod& to) const {
  Amounts before = Demand(from);
  Amounts after = Demand(to);
  Amounts used = UsedWithout(to.uid, {});
  std::optional<Cause> wait;
  for (const char* name : {"memory", "cpu"}) {
    const int64_t supply = Supply(name).value_or(0);
    if (after[name] <= before[name] || after[name] + used[name] <= supply) continue;
    if (after[name] > supply) {
      return Cause{Reason::kInfeasible, fmt::format("Node didn't have enough capacity: {}, requested: {}, capacity: {}",
                                                    name, after[name], supply)};
    }
    wait = {Reason::kDeferred, LackOf(name, after[name], used[name], supply)};
  }
  return wait;
}

std::optional<Cause> Admission::CheckResources(const Pod& pod, const PodUid& replacing) const {
  Amounts demand = UnmetDemand(pod);
  Amounts used = UsedWithout(pod.uid, replacing);
  const Amounts shortfall = Shortfall(demand, used);
  if (shortfall.empty()) return std::nullopt;
  const auto* core = std::ranges::find_if(kCoreResources, [&](auto name) { return shortfall.contains(name); });
  const std::string name = core != std::end(kCoreResources) ? std::string(*core) : shortfall.begin()->first;
  std::string message = LackOf(name, demand[name], used[name], Supply(name).value_or(0));
  if (const auto offer = node_.devices.find(name); offer != node_.devices.end()) {
    if (!offer->second.connected) message += " (its device plugin is not registered)";
  } else if (!node_.allocatable.contains(name)) {
    message += fmt::format(" ({} asks for a resource that this node lacks)", FieldThatRequests(pod.spec, name));
  }
  return Cause{Reason::kOutOf, std::move(message), name};
}

std::optional<Cause> Admission::CheckPlace(const Pod& pod, const PodUid& replacing) const {
  if (!SelectsNode(pod.spec, node_))
    return PredicateFailed(Reason::kNodeAffinity, "didn't match Pod's node affinity/selector");
  if (!pod.spec.node_name.empty() && pod.spec.node_name != node_.name) {
    return PredicateFailed(Reason::kNodeName, "didn't match the requested node name");
  }
  if (!PortsAreFree(pod, replacing)) {
    return PredicateFailed(Reason::kNodePorts, "didn't have free ports for the requested pod ports");
  }
  const auto repels = [&](const Taint& taint) { return taint.effect == "NoExecute" && !Tolerates(pod.spec, taint); };
  if (!pod.IsStatic() && std::ranges::any_of(node_.taints, repels)) {
    return PredicateFailed(Reason::kTaintToleration, "had taints that the pod didn't tolerate");
  }
  return std::nullopt;
}

bool Admission::PortsAreFree(const Pod& pod, const PodUid& replacing) const {
  return std::ranges::none_of(HostPorts(pod), [&](const ContainerPort* port) {
    const auto [first, last] = ports_.equal_range({port->host_port, port->protocol});
    return std::any_of(first, last, [&](const auto& entry) {
      const PortUse& use = entry.second;
      if (use.pod == pod.uid || use.pod == replacing) return false;
      return use.ip == port->host_ip || IsAnyAddress(use.ip) || IsAnyAddress(port->host_ip);
    });
  });
}

std::vector<PodUid> Admission::Victims(const Pod& pod) const {
  if (!IsCritical(pod) || CheckNeeds(pod, node_, settings_, runtime_) || CheckPlace(pod, {})) return {};
  Amounts missing = Shortfall(UnmetDemand(pod), UsedWithout(pod.uid, {}));
  // A victim that holds a broken device would give none back.
  const auto in_doubt = [&](const auto& offer) {
    return missing.contains(offer.first) && offer.second.usable != offer.second.healthy;
  };
  if (missing.empty() || std::ranges::any_of(node_.devices, in_doubt)) return {};
  std::vector<std::tuple<Qos, int32_t, PodUid>> candidates;
  for (const auto& [uid, other] : pods_) {
    if (MayPreempt(pod, *other)) candidates.emplace_back(QosOf(other->spec), other->spec.priority.value_or(0), uid);
  }
  for (const auto& candidate : candidates) {
    for (const auto& [name, amount] : Demand(*pods_.at(std::get<PodUid>(candidate)))) {
      if (missing.contains(name)) missing[name] -= amount;
    }
  }
  if (std::ranges::any_of(missing, [](const auto& entry) { return entry.second > 0; })) return {};

  // With every candidate gone the pod fits. Spare each that it can do without, the most deserving first.
  std::ranges::sort(candidates, std::greater());
  std::vector<PodUid> victims;
  for (const auto& candidate : candidates) {
    Amounts demand = Demand(*pods_.at(std::get<PodUid>(candidate)));
    if (std::ranges::any_of(missing, [&](const auto& entry) { return entry.second + demand[entry.first] > 0; })) {
      victims.push_back(std::get<PodUid>(candidate));
    } else {
      for (auto& [name, amount] : missing) amount += demand[name];
    }
  }
  return victims;
}

void Admission::Add(PodPtr pod) {
  Remove(pod->uid);
  for (const auto& [name, amount] : Demand(*pod)) used_[name] += amount;
  for (const ContainerPort* port : HostPorts(*pod)) {
    ports_.emplace(PortKey{port->host_port, port->protocol}, PortUse{pod->uid, port->host_ip});
  }
  pods_.emplace(pod->uid, pod);
}

void Admission::Remove(const PodUid& uid) {
  const auto removed = pods_.extract(uid);
  if (!removed) return;
  const Pod& pod = *removed.mapped();
  for (const auto& [name, amount] : Demand(pod)) {
    used_[name] -= amount;
    if (used_[name] == 0) used_.erase(name);
  }
  for (const ContainerPort* port : HostPorts(pod)) {
    const auto [first, last] = ports_.equal_range({port->host_port, port->protocol});
    ports_.erase(std::find_if(first, last, [&](const auto& entry) { return entry.second.pod == pod.uid; }));
  }
}

Admission::Amounts Admission::Demand(const Pod& pod) {
  Amounts demand{{"pods", 1}};
  for (const auto& [name, quantity] : TotalRequests(pod.spec)) {
    if (const int64_t amount = InUnits(name, quantity); amount > 0 && !pod.IsBackedByClaim(name)) demand[name] = amount;
  }
  return demand;
}

Admission::Amounts Admission::UnmetDemand(const Pod& pod) const {
  Amounts demand = Demand(pod);
  if (holds_devices_ && holds_devices_(pod.uid))
    std::erase_if(demand, [&](const auto& entry) { return node_.devices.contains(entry.first); });
  return demand;
}

std::optional<int64_t> Admission::Supply(std::string_view resource) const {
  if (const auto offer = node_.devices.find(resource); offer != node_.devices.end()) {
    if (offer->second.connected) return offer->second.usable;
    return awaits_device_plugins_ ? std::nullopt : std::optional<int64_t>(0);
  }
  // With localStorageCapacityIsolation off, the node does not count disk space.
  if (resource == "ephemeral-storage" && !node_.allocatable.contains(resource)) return std::nullopt;
  return InUnits(resource, AmountOf(node_.allocatable, resource));
}

Admission::Amounts Admission::UsedWithout(const PodUid& one, const PodUid& other) const {
  Amounts used = used_;
  const auto discount = [&](const PodUid& uid) {
    const auto found = pods_.find(uid);
    if (found == pods_.end()) return;
    for (const auto& [name, amount] : Demand(*found->second)) used[name] -= amount;
  };
  discount(one);
  if (other != one) discount(other);
  return used;
}

Admission::Amounts Admission::Shortfall(const Amounts& demand, const Amounts& used) const {
  Amounts shortfall;
  for (const auto& [name, amount] : demand) {
    const std::optional<int64_t> supply = Supply(name);
    if (!supply) continue;
    const auto taken = used.find(name);
    const auto missing = amount + (taken == used.end() ? 0 : taken->second) - *supply;
    if (missing > 0) shortfall[name] = missing;
  }
  return shortfall;
}

}  // namespace podloop
