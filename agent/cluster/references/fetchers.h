#pragma once

// The lookups that need no watch. Each publishes its answers, and tries again after a failure.

#include "agent/cluster/references/lookups.h"
#include "api/node.h"

namespace podloop {

// A node may read its pods' accounts, but not watch them.
Task<> PollAccount(ApiServer& api, Lookups::Lookup& lookup, std::string ns, std::string name);
// While renewal fails, the old token goes on being served.
Task<> KeepTokenFresh(ApiServer& api, Lookups::Lookup& lookup, PodPtr pod, TokenProjection token);

// These two end at their first answer.
Task<> FetchClaim(ApiServer& api, Lookups::Lookup& lookup, PodPtr pod, ClaimVolume claim, const NodeFacts& node);
Task<> FetchRuntimeHandler(ApiServer& api, Lookups::Lookup& lookup, std::string runtime_class);

}  // namespace podloop
