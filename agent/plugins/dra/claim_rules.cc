#include "agent/plugins/dra/claim_rules.h"

#include <fmt/core.h>

#include <algorithm>

namespace podloop::dra {
namespace {

// A request with alternatives is met as "request/alternative".
std::string_view BaseRequest(std::string_view request) { return request.substr(0, request.find('/')); }

bool HasOtherDevices(const Claim& recorded, const Allocation& allocation) {
  if (recorded.allocation) return *recorded.allocation != allocation;
  for (const auto& [driver, part] : recorded.parts) {
    for (const Device& device : part.devices) {
      if (!allocation.contains(DevicePath(driver, device.pool, device.name))) return true;
    }
  }
  return false;
}

}  // namespace

Result<std::vector<NeededClaim>> ClaimsNeededBy(const Pod& pod) {
  std::vector<NeededClaim> needed;
  if (!pod.claims) return needed;
  for (const PodClaim& claim : pod.claims->claims) {
    if (!claim.claim_name) return Error{fmt::format("the ResourceClaim for \"{}\" has not been made yet", claim.name)};
    if (!claim.claim_name->empty()) needed.push_back({{pod.ns, *claim.claim_name}, claim.from_template});
  }
  if (!pod.claims->extended_claim.empty()) needed.push_back({{pod.ns, pod.claims->extended_claim}});
  return needed;
}

Result<Claim> ReadClaim(JsonView object, const NeededClaim& needed, const PodUid& pod) {
  const auto refusal = [&](std::string_view why) {
    return Error{fmt::format("ResourceClaim {} {}", needed.name.Text(), why)};
  };
  const auto is_pod = [&](JsonView reference) { return reference["uid"].Text() == pod.value; };
  const auto is_owner = [&](JsonView reference) { return is_pod(reference) && reference["controller"].Bool(); };
  if (needed.must_own && std::ranges::none_of(object["metadata"]["ownerReferences"].Items(), is_owner)) {
    return refusal("was not made for this pod");
  }
  const JsonView status = object["status"];
  if (!status["allocation"]) return refusal("is not allocated");
  if (std::ranges::none_of(status["reservedFor"].Items(), is_pod)) return refusal("is not reserved for this pod");

  Claim claim{.uid = object["metadata"]["uid"].String()};
  Allocation& allocation = claim.allocation.emplace();
  for (const JsonView result : status["allocation"]["devices"]["results"].Items()) {
    const std::string driver = result["driver"].String();
    claim.parts.try_emplace(driver);
    allocation[DevicePath(driver, result["pool"].String(), result["device"].String())] |=
        !result["adminAccess"].Bool() && !result["shareID"];
  }
  return claim;
}

Status CheckAgainstRecord(const ClaimName& name, const Claim& claim, const Claims& recorded) {
  const Allocation& allocation = claim.allocation.value();
  for (const auto& [other_name, other] : recorded) {
    const auto refusal = [&, &users = other.users](std::string_view why) {
      return Error{fmt::format("ResourceClaim {} waits for the pod with UID {} to give up {}", name.Text(),
                               users.begin()->value, why)};
    };
    if (other_name == name) {
      if (other.uid != claim.uid) return refusal("an earlier claim of that name");
      if (HasOtherDevices(other, allocation)) return refusal("an earlier allocation of it");
    } else if (other.allocation) {
      for (const auto& [device, exclusive] : *other.allocation) {
        const auto wanted = allocation.find(device);
        if (exclusive && wanted != allocation.end() && wanted->second) return refusal("the device " + device);
      }
    }
  }
  return {};
}

bool Share::Includes(const Device& device) const {
  return request.empty() || device.requests.empty() ||
         std::ranges::count(device.requests, BaseRequest(request), BaseRequest) > 0;
}

std::vector<Share> SharesOf(const Pod& pod, std::string_view container) {
  std::vector<Share> shares;
  if (!pod.claims) return shares;
  for (const ClaimUse& use : pod.claims->uses) {
    const auto claim = std::ranges::find(pod.claims->claims, use.pod_claim, &PodClaim::name);
    if (use.container != container || claim == pod.claims->claims.end() || !claim->claim_name) continue;
    shares.push_back({{pod.ns, *claim->claim_name},
                      use.request,
                      fmt::format("claim:{}{}{}", use.pod_claim, use.request.empty() ? "" : "/", use.request)});
  }
  for (const RequestMapping& mapping : pod.claims->mappings) {
    if (mapping.container == container) shares.push_back({{pod.ns, pod.claims->extended_claim}, mapping.request, ""});
  }
  return shares;
}

}  // namespace podloop::dra
