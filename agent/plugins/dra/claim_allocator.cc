#include "agent/plugins/dra/claim_allocator.h"

#include <fmt/core.h>

#include <algorithm>

#include "api/reason.h"
#include "base/net/url.h"

namespace podloop::dra {
namespace {

constexpr Duration kAllocationRetry = 30s;

std::string ClaimPath(const ClaimName& claim) {
  return fmt::format("/apis/resource.k8s.io/v1/namespaces/{}/resourceclaims/{}", EscapeUrlPart(claim.ns),
                     EscapeUrlPart(claim.name));
}

std::string HealthName(Health health) {
  return health == Health::kHealthy ? "Healthy" : health == Health::kUnhealthy ? "Unhealthy" : "Unknown";
}

// As with the kubelet, the whole claim, even for a container that has only one of its requests.
HeldClaim AsHeld(const ClaimName& name, const Claim& claim) {
  HeldClaim held{name.name, name.ns, {}};
  for (const auto& [driver, part] : claim.parts) {
    for (const Device& device : part.devices) {
      held.devices.push_back({driver, device.pool, device.name, device.share_id, device.cdi_devices});
    }
  }
  return held;
}

}  // namespace

ClaimAllocator::ClaimAllocator(ApiServer& api, Drivers& drivers, Preparer& preparer)
    : api_(api), drivers_(drivers), preparer_(preparer) {
  links_ = {drivers.OnHealth(std::bind_front(&ClaimAllocator::WakeUsersOf, this)),
            drivers.OnChange([this](const std::string& driver) {
              WakeUsersOf(driver);
              if (drivers_.CheckUsable(driver)) WakeHeldBack();
            })};
}

std::vector<PodUid> ClaimAllocator::Holders() const {
  std::set<PodUid> users;
  for (const auto& [name, claim] : preparer_.claims()) users.insert(claim.users.begin(), claim.users.end());
  return {users.begin(), users.end()};
}

Task<Status> ClaimAllocator::Reserve(PodPtr pod, Occasion occasion) {
  const TimePoint began = api_.loop().Now();
  const Status outcome = co_await JoinAndPrepare(std::move(pod), occasion);
  co_return Conclude(Verb::kPrepare, began, outcome);
}

Task<Status> ClaimAllocator::JoinAndPrepare(PodPtr pod, Occasion occasion) {
  const Result<std::vector<NeededClaim>> needed = ClaimsNeededBy(*pod);
  if (!needed) co_return needed.error();
  for (const NeededClaim& claim : *needed) {
    if (LacksAllocation(claim.name, pod->uid) && learning_.insert(claim.name).second)
      tasks_.Spawn(LearnAllocation(claim, pod->uid));
  }
  // Its containers can be restarted with neither the API server nor the driver.
  if (occasion == Occasion::kLiveSandbox && WasPrepared(*needed, pod->uid)) co_return {};
  Claims wanted;
  for (const NeededClaim& claim : *needed) {
    // An allocation cannot change while it is reserved for the pod.
    if (preparer_.Find(claim.name, pod->uid) != nullptr) continue;
    const ApiServer::Answer object = co_await api_.Get(ClaimPath(claim.name));
    if (!object) {
      co_return Error{fmt::format("cannot read ResourceClaim {}: {}", claim.name.Text(), object.error().message)};
    }
    Result<Claim> read = ReadClaim(*object, claim, pod->uid);
    if (!read) co_return read.error();
    wanted[claim.name] = std::move(*read);
  }
  if (const Status joined = preparer_.Join(pod->uid, std::move(wanted)); !joined) {
    std::erase_if(held_back_, [](const auto& entry) { return entry.second.expired(); });
    held_back_[pod->uid] = pod;
    co_return joined;
  }
  co_return co_await preparer_.Prepare(pod->uid);
}

bool ClaimAllocator::LacksAllocation(const ClaimName& name, const PodUid& pod) const {
  const Claim* claim = preparer_.Find(name, pod);
  return claim != nullptr && !claim->allocation;
}

// Without it, the devices of a pod that is deleted by force would pass for free.
Task<> ClaimAllocator::LearnAllocation(NeededClaim claim, PodUid pod) {
  while (LacksAllocation(claim.name, pod)) {
    const ApiServer::Answer object = co_await api_.Get(ClaimPath(claim.name));
    if (object) {
      if (Result<Claim> read = ReadClaim(*object, claim, pod)) preparer_.NoteAllocation(claim.name, std::move(*read));
      break;
    }
    co_await Sleep(api_.loop(), kAllocationRetry);
  }
  learning_.erase(claim.name);
}

bool ClaimAllocator::WasPrepared(const std::vector<NeededClaim>& needed, const PodUid& pod) const {
  const auto is_known = [](const auto& part) {
    return part.second.preparation == Preparation::kRemembered || part.second.preparation == Preparation::kDone;
  };
  return std::ranges::all_of(needed, [&](const NeededClaim& one) {
    const Claim* claim = preparer_.Find(one.name, pod);
    return claim != nullptr && std::ranges::all_of(claim->parts, is_known);
  });
}

Task<Status> ClaimAllocator::Release(PodUid uid) {
  const TimePoint began = api_.loop().Now();
  const Status outcome = co_await preparer_.Leave(std::move(uid));
  if (outcome) WakeHeldBack();
  co_return Conclude(Verb::kUnprepare, began, outcome);
}

Status ClaimAllocator::Conclude(Verb verb, TimePoint began, const Status& outcome) {
  times_[{verb, !outcome}].Observe(api_.loop().Now() - began);
  if (outcome) return {};
  return Error{
      outcome.error().message, Code::kFailed,
      verb == Verb::kPrepare ? Reason::kFailedPrepareDynamicResources : Reason::kFailedUnprepareDynamicResources};
}

void ClaimAllocator::Edit(const Pod& pod, const Container& container, cri::ContainerEdits& edits) const {
  for (const Share& share : SharesOf(pod, container.name)) {
    const Claim* claim = preparer_.Find(share.claim, pod.uid);
    if (claim == nullptr) continue;
    for (const auto& [driver, part] : claim->parts) {
      for (const Device& device : part.devices) {
        if (share.Includes(device)) std::ranges::copy(device.cdi_devices, std::back_inserter(edits.cdi_devices));
      }
    }
  }
}

void ClaimAllocator::Describe(const Pod& pod, const Container& container, Holdings& holdings) const {
  std::set<ClaimName> described;
  for (const Share& share : SharesOf(pod, container.name)) {
    const Claim* claim = preparer_.Find(share.claim, pod.uid);
    if (claim == nullptr) continue;
    if (described.insert(share.claim).second) holdings.claims.push_back(AsHeld(share.claim, *claim));
    ResourceStatus health = HealthOf(share, *claim);
    if (!health.name.empty() && !health.resources.empty()) holdings.health.push_back(std::move(health));
  }
}

ResourceStatus ClaimAllocator::HealthOf(const Share& share, const Claim& claim) const {
  ResourceStatus status{share.status_name, {}};
  for (const auto& [driver, part] : claim.parts) {
    for (const Device& device : part.devices) {
      std::string id =
          device.cdi_devices.empty() ? DevicePath(driver, device.pool, device.name) : device.cdi_devices[0];
      // The API server refuses a status that has an id twice.
      if (!share.Includes(device) || std::ranges::count(status.resources, id, &ResourceHealth::id) > 0) continue;
      status.resources.push_back({std::move(id), HealthName(drivers_.HealthOf(driver, device))});
    }
  }
  return status;
}

void ClaimAllocator::WakeUsersOf(const std::string& driver) {
  for (const auto& [name, claim] : preparer_.claims()) {
    if (!claim.parts.contains(driver)) continue;
    for (const PodUid& user : claim.users) Changed(user);
  }
}

void ClaimAllocator::WakeHeldBack() {
  for (const auto& [uid, pod] : std::exchange(held_back_, {})) Changed(uid);
}

void ClaimAllocator::WriteMetrics(MetricsWriter& out) const {
  out.Histograms("dra_operations_duration_seconds", "Preparing or unpreparing all of a pod's claims.");
  for (const auto& [key, times] : times_) {
    out.Add(times, {{"is_error", key.second ? "true" : "false"},
                    {"operation_name", key.first == Verb::kPrepare ? "PrepareResources" : "UnprepareResources"}});
  }
  std::map<std::string, size_t> in_use{{"<any>", preparer_.claims().size()}};
  for (const auto& [name, claim] : preparer_.claims()) {
    for (const auto& [driver, part] : claim.parts) ++in_use[driver];
  }
  out.Gauge("dra_resource_claims_in_use", "ResourceClaims that pods use on this node.");
  for (const auto& [driver, count] : in_use) out.Add(count, {{"driver_name", driver}});
}

}  // namespace podloop::dra
