#include "agent/plugins/devices/device_allocator.h"

#include <algorithm>
#include <ranges>

#include "agent/plugins/devices/grant.h"
#include "api/reason.h"

namespace podloop {
namespace {

// A pod that has just ended may not have given its devices back yet, and a device may be unhealthy for a moment.
constexpr Duration kPatienceWithShortage = 30s;
// A pod that still waits tries more often than this.
constexpr Duration kWaitForgotten = 1min;

}  // namespace

DeviceAllocator::DeviceAllocator(Loop& loop, NodeFacts& node, DeviceLedger::Disks disks, DevicePluginAt plugin_at,
                                 std::function<void()> on_offers)
    : loop_(loop),
      node_(node),
      on_offers_(std::move(on_offers)),
      ledger_(loop, std::move(disks), node.boot_id),
      inventory_(loop, ledger_, std::move(plugin_at)),
      calls_(loop, inventory_),
      parts_{ledger_, inventory_, calls_, std::bind_front(&DeviceAllocator::Assign, this)},
      plugin_changes_(inventory_.OnChange(std::bind_front(&DeviceAllocator::OnPluginChange, this))) {
  node_.devices.clear();
  // What the Node still shows of its plugins would pass for resources that need none.
  node_.rebuilt |= ledger_.was_lost();
  for (const auto& [name, resource] : inventory_.resources()) UpdateOffer(name);
}

std::vector<DeviceNeed> DeviceAllocator::NeedsOf(const Pod& pod) const {
  std::vector<DeviceNeed> needs;
  if (inventory_.resources().empty()) return needs;
  for (const Container& container : pod.spec.containers) {
    for (const auto& [name, limit] : container.resources.limits) {
      if (!inventory_.resources().contains(name) || limit.Value() <= 0 || pod.IsBackedByClaim(name)) continue;
      needs.push_back({container.name, name, static_cast<size_t>(limit.Value())});
    }
  }
  return needs;
}

std::vector<PodUid> DeviceAllocator::Holders() const {
  const auto holders = std::views::keys(ledger_.record().pods);
  return {holders.begin(), holders.end()};
}

bool DeviceAllocator::MayPlace(const Pod& pod) const {
  return std::ranges::any_of(NeedsOf(pod), [&](const DeviceNeed& need) {
    const DeviceResource& resource = inventory_.resources().at(need.resource);
    return resource.serving() == nullptr || HasNumaNodes(resource.devices());
  });
}

std::optional<std::vector<UnitPool>> DeviceAllocator::PoolsFor(const Pod& pod) const {
  std::map<std::string, std::vector<DeviceNeed>> by_resource;
  for (const DeviceNeed& need : NeedsOf(pod)) by_resource[need.resource].push_back(need);
  std::vector<UnitPool> pools;
  for (const auto& [name, needs] : by_resource) {
    const DeviceResource& resource = inventory_.resources().at(name);
    if (resource.serving() == nullptr) return std::nullopt;
    if (!HasNumaNodes(resource.devices())) continue;
    pools.push_back(PoolFor(needs, resource.devices(), ledger_.Taken(name), ledger_.Of(pod.uid)));
  }
  return pools;
}

Task<Status> DeviceAllocator::ReserveAmong(PodPtr pod, Occasion occasion, AllowedDevices allowed) {
  co_await calls_.AwaitEndOfCalls(pod->uid);
  DeviceReservation reservation(parts_, pod, NeedsOf(*pod), std::move(allowed));
  const Status reserved = co_await reservation.Run(occasion);
  if (!reserved) co_return NoteFailure(*pod, reserved.error());
  waits_.erase(pod->uid);
  co_return {};
}

Error DeviceAllocator::NoteFailure(const Pod& pod, Error error) {
  const TimePoint now = loop_.Now();
  std::erase_if(waits_, [&](const auto& entry) { return now - entry.second.last_try > kWaitForgotten; });
  Wait& wait = waits_[pod.uid];
  wait.last_try = now;
  const bool shortage = error.code == Code::kNotFound && error.reason == Reason::kNone;
  wait.short_since = shortage ? std::optional(wait.short_since.value_or(now)) : std::nullopt;
  if (now - wait.short_since.value_or(now) >= kPatienceWithShortage) error.reason = Reason::kUnexpectedAdmissionError;
  // A static pod waits for its plugin however long that takes.
  if (pod.IsStatic() && error.code == Code::kUnavailable && error.reason == Reason::kUnexpectedAdmissionError) {
    error.reason = Reason::kDevicePluginUnavailable;
  }
  return WithReason(std::move(error), Reason::kFailedAllocateDevices);
}

Task<Status> DeviceAllocator::BeforeCreate(PodPtr pod, std::string container) {
  for (const DeviceNeed& need : NeedsOf(*pod)) {
    if (need.container != container) continue;
    const Assignment* held = FindAssignment(ledger_.Of(pod->uid), container, need.resource);
    if (held == nullptr || !held->grant) {
      co_return Error{"no devices of " + need.resource + " have been allocated", Code::kFailed,
                      Reason::kFailedAllocateDevices};
    }
    // From the record, so that a plugin that asked for the call is waited for after a restart of the agent too.
    if (!ledger_.record().resources.at(need.resource).wants_pre_start) continue;
    const Status prepared = co_await calls_.PreStartContainer(pod->uid, need.resource, held->Ids());
    if (!prepared) co_return Error{prepared.error().message, prepared.error().code, Reason::kFailedAllocateDevices};
  }
  co_return {};
}

void DeviceAllocator::Edit(const Pod& pod, const Container& container, cri::ContainerEdits& edits) const {
  for (const Assignment& held : ledger_.Of(pod.uid)) {
    // A grant is checked before it is kept.
    if (held.container == container.name && held.grant) std::ignore = ReadGrant(*held.grant, edits);
  }
}

// It need not wait for the disk: the write that gives a device to the next pod holds this change too.
Task<Status> DeviceAllocator::Release(PodUid uid) {
  co_await calls_.AwaitEndOfCalls(uid);
  waits_.erase(uid);
  Assign(uid, {});
  for (const auto& [waiter, wait] : waits_) Changed(waiter);
  co_return {};
}

void DeviceAllocator::Assign(const PodUid& uid, Assignments assignments) {
  std::set<std::string> resources;
  for (const Assignment& held : ledger_.Of(uid)) resources.insert(held.resource);
  ledger_.Set(uid, std::move(assignments));
  bool offers_changed = false;
  for (const std::string& resource : resources) offers_changed |= UpdateOffer(resource);
  if (offers_changed) on_offers_();
}

void DeviceAllocator::OnPluginChange(const std::string& resource) {
  if (UpdateOffer(resource)) on_offers_();
  for (const auto& [uid, wait] : waits_) Changed(uid);
  for (const auto& [uid, assignments] : ledger_.record().pods) {
    if (std::ranges::count(assignments, resource, &Assignment::resource) > 0) Changed(uid);
  }
}

bool DeviceAllocator::UpdateOffer(const std::string& resource) {
  const DeviceResource& known = inventory_.resources().at(resource);
  DeviceOffer offer{.connected = known.serving() != nullptr, .capacity = std::ssize(known.devices())};
  offer.healthy = std::ranges::count_if(known.devices(), [](const auto& device) { return device.second.healthy; });
  offer.usable = offer.healthy + std::ranges::count_if(ledger_.Taken(resource),
                                                       [&](const std::string& id) { return !known.IsHealthy(id); });
  const auto [entry, is_new] = node_.devices.try_emplace(resource);
  return std::exchange(entry->second, offer) != offer || is_new;
}

void DeviceAllocator::Describe(const Pod& pod, const Container& container, Holdings& holdings) const {
  for (const Assignment& held : ledger_.Of(pod.uid)) {
    if (held.container != container.name || !held.grant) continue;
    const DeviceResource& resource = inventory_.resources().at(held.resource);
    ResourceStatus& status = holdings.health.emplace_back(ResourceStatus{held.resource});
    for (const auto& [id, numa_nodes] : held.devices) {
      holdings.devices.push_back({held.resource, id, numa_nodes});
      const char* health = resource.serving() == nullptr ? "Unknown" : resource.IsHealthy(id) ? "Healthy" : "Unhealthy";
      status.resources.push_back({id, health});
    }
  }
}

void DeviceAllocator::DescribeAllocatable(Holdings& holdings) const {
  for (const auto& [name, resource] : inventory_.resources()) {
    for (const auto& [id, device] : resource.devices()) {
      if (device.healthy) holdings.devices.push_back({name, id, device.numa_nodes});
    }
  }
}

void DeviceAllocator::WriteMetrics(MetricsWriter& out) const {
  if (node_.devices.empty()) return;
  out.Counter("kubelet_device_plugin_registration_total", "Registrations of device plugins.");
  for (const auto& [name, offer] : node_.devices) out.Add(inventory_.registrations(name), {{"resource_name", name}});
  out.Gauge("podloop_devices", "Devices that a plugin lists, that are healthy, and that pods hold.");
  for (const auto& [name, offer] : node_.devices) {
    out.Add(offer.capacity, {{"resource_name", name}, {"state", "listed"}});
    out.Add(offer.healthy, {{"resource_name", name}, {"state", "healthy"}});
    out.Add(ledger_.Taken(name).size(), {{"resource_name", name}, {"state", "held"}});
  }
  calls_.WriteMetrics(out);
}

}  // namespace podloop
