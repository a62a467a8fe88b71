#pragma once

// The ResourceClaims that a pod names. The control plane fills some of this in through the pod's status.

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

namespace podloop {

// An entry of spec.resourceClaims.
struct PodClaim {
  std::string name;
  bool from_template = false;
  // The ResourceClaim's name. Of a template it is unknown at first, and then empty if no claim is needed.
  std::optional<std::string> claim_name;
};

// An entry of a container's resources.claims.
struct ClaimUse {
  std::string container;
  std::string pod_claim;
  std::string request;  // Empty: all of the claim.
};

// An extended resource of a container that the scheduler has turned into a request of a claim.
struct RequestMapping {
  std::string container;
  std::string resource;
  std::string request;
};

struct PodClaims {
  std::vector<PodClaim> claims;
  std::vector<ClaimUse> uses;
  std::string extended_claim;  // The ResourceClaim that `mappings` are about, if any.
  std::vector<RequestMapping> mappings;

  bool Backs(std::string_view extended_resource) const {
    return std::ranges::count(mappings, extended_resource, &RequestMapping::resource) > 0;
  }
};

}  // namespace podloop
