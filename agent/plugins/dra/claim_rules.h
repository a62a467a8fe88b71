#pragma once

// Which claims a pod needs, whether it may have them, and what each container gets of them.

#include "agent/plugins/dra/claim.h"
#include "api/pod.h"

namespace podloop::dra {

struct NeededClaim {
  ClaimName name;
  bool must_own = false;  // It was made for the pod from a template.
};

// Fails while a template has not been turned into a claim.
Result<std::vector<NeededClaim>> ClaimsNeededBy(const Pod& pod);

// The API server's `object` as a claim that nobody uses yet, if it is allocated and the pod's to use.
Result<Claim> ReadClaim(JsonView object, const NeededClaim& needed, const PodUid& pod);

// The control plane frees the claim of a pod that was deleted by force while the pod may still run here. So what it
// has allocated since must wait for whatever in `recorded` has the same name or one of the same devices.
Status CheckAgainstRecord(const ClaimName& name, const Claim& claim, const Claims& recorded);

// A container's use of a claim.
struct Share {
  ClaimName claim;
  std::string request;      // Empty: all of it.
  std::string status_name;  // In allocatedResourcesStatus. Empty for an extended resource, which has no entry.

  bool Includes(const Device& device) const;
};

std::vector<Share> SharesOf(const Pod& pod, std::string_view container);

}  // namespace podloop::dra
