#include "agent/plugins/devices/device_reservation.h"

#include <fmt/core.h>

#include <algorithm>

#include "api/reason.h"

namespace podloop {

Task<Status> DeviceReservation::Run(Occasion occasion) {
  // Beside a live sandbox a stored grant will do, so that a plugin that is away keeps no container from restarting.
  for (const DeviceNeed& need : needs_) {
    const bool granted = HeldFor(need) != nullptr && HeldFor(need)->grant;
    if (granted && occasion == Occasion::kLiveSandbox) continue;
    if (const Status served = parts_.calls.CheckServed(need.resource); !served) co_return served;
  }
  if (occasion == Occasion::kNewSandbox) parts_.ledger.DropGrantsOfUnknownBoot(pod_->uid);
  DropUnfit(occasion);
  Status outcome = co_await ChooseAll();
  if (outcome) outcome = co_await parts_.ledger.Flush(pod_->uid);
  for (const DeviceNeed& need : needs_) {
    if (outcome && !HeldFor(need)->grant) outcome = co_await Allocate(need);
  }
  if (outcome) outcome = co_await parts_.ledger.Flush(pod_->uid);
  co_return outcome;
}

bool DeviceReservation::IsHealthy(const Assignment& assignment) const {
  const DeviceResource& resource = parts_.inventory.resources().at(assignment.resource);
  return std::ranges::all_of(assignment.devices, [&](const auto& device) { return resource.IsHealthy(device.first); });
}

void DeviceReservation::DropIf(const std::function<bool(const Assignment&)>& unwanted) {
  Assignments kept = held();
  if (std::erase_if(kept, unwanted) > 0) parts_.assign(pod_->uid, std::move(kept));
}

void DeviceReservation::DropUnfit(Occasion occasion) {
  if (occasion == Occasion::kLiveSandbox) {
    // No container has been made with one that has no grant.
    return DropIf([&](const Assignment& assignment) { return !assignment.grant && !IsHealthy(assignment); });
  }
  // Containers share devices with init containers, so all of a resource are chosen anew together.
  std::set<std::string> unfit;
  for (const Assignment& assignment : held()) {
    const bool needed = std::ranges::any_of(needs_, [&](const DeviceNeed& need) {
      return HeldFor(need) == &assignment && need.count == assignment.devices.size();
    });
    if (!needed || !IsHealthy(assignment)) unfit.insert(assignment.resource);
  }
  DropIf([&](const Assignment& assignment) { return unfit.contains(assignment.resource); });
}

Task<Status> DeviceReservation::ChooseAll() {
  const Assignments before = held();
  for (const DeviceNeed& need : needs_) {
    if (HeldFor(need) != nullptr) continue;
    const Status chosen = co_await Choose(need);
    if (chosen) continue;
    // Two pods that each kept a part would wait for each other for ever.
    parts_.assign(pod_->uid, before);
    co_return chosen;
  }
  co_return {};
}

Result<DeviceWish> DeviceReservation::Narrowed(const DeviceNeed& need, DeviceWish wish) const {
  const auto allowed = allowed_.find({need.container, need.resource});
  if (allowed == allowed_.end()) return wish;
  std::erase_if(wish.available,
                [&](const std::string& id) { return !allowed->second.contains(id) && !wish.included.contains(id); });
  if (wish.available.size() >= wish.size) return wish;
  return Error{fmt::format("the devices of {} on the NUMA nodes chosen for container {} are no longer free",
                           need.resource, need.container)};
}

Result<DeviceWish> DeviceReservation::WishOf(const DeviceNeed& need) const {
  if (const Status served = parts_.calls.CheckServed(need.resource); !served) return served.error();
  const DeviceList& listed = parts_.inventory.resources().at(need.resource).devices();
  DeviceWish wish =
      WishFor(need.count, listed, parts_.ledger.Taken(need.resource), ReusableDevices(*pod_, held(), need));
  if (wish.available.size() >= wish.size) return Narrowed(need, std::move(wish));
  return Error{
      fmt::format("container {} needs {} of {}; of the {} that its device plugin lists, {} are healthy and free",
                  need.container, need.count, need.resource, listed.size(), wish.available.size()),
      Code::kNotFound};
}

Task<Status> DeviceReservation::Choose(DeviceNeed need) {
  const Semaphore::Permit turn = co_await parts_.calls.AwaitTurn(pod_->uid, need.resource);
  const DeviceResource& resource = parts_.inventory.resources().at(need.resource);
  Result<DeviceWish> wish = WishOf(need);
  if (!wish) co_return wish.error();
  std::vector<std::string> preferred;
  if (resource.serving()->options.has_preferences && wish->included.size() < wish->size) {
    auto answer = co_await parts_.calls.GetPreferredAllocation(pod_->uid, need.resource, *wish);
    if (!answer) co_return answer.error();
    preferred = std::move(*answer);
    // The list may have changed meanwhile.
    wish = WishOf(need);
    if (!wish) co_return wish.error();
  }
  Assignments assignments = held();
  Assignment& added = assignments.emplace_back(Assignment{need.container, need.resource});
  for (const std::string& id : ChooseDevices(*wish, preferred))
    added.devices[id] = resource.devices().at(id).numa_nodes;
  parts_.assign(pod_->uid, std::move(assignments));
  co_return {};
}

// After a failure the devices stay the pod's, since the plugin may yet act on them, and the call is repeated for them.
Task<Status> DeviceReservation::Allocate(DeviceNeed need) {
  const Semaphore::Permit turn = co_await parts_.calls.AwaitTurn(pod_->uid, need.resource);
  if (const Status served = parts_.calls.CheckServed(need.resource); !served) co_return served;
  if (!IsHealthy(*HeldFor(need))) {
    co_return Error{fmt::format("a device of {} turned unhealthy after it was chosen", need.resource)};
  }
  Result<std::string> grant = co_await parts_.calls.Allocate(pod_->uid, need.resource, HeldFor(need)->Ids());
  if (!grant) co_return grant.error();
  Assignments assignments = held();
  assignments.at(HeldFor(need) - held().data()).grant = std::move(*grant);
  parts_.assign(pod_->uid, std::move(assignments));
  co_return {};
}

}  // namespace podloop
