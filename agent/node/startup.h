#pragma once

#include "api/settings.h"
#include "base/files.h"

namespace podloop {

// The duties of start-up, before anything touches the runtime. Fails beside a kubelet or another podloop, and on swap
// under failSwapOn. Sets the agent's OOM score and open-file limit. Keep the descriptor: it is the lock.
Result<UniqueFd> ClaimNode(const Settings& settings);

// Two of those checks. A kubelet counts if it shares this pid namespace and the folder `root`.
Status RefuseBesideKubelet(const std::string& root);
Status RefuseSwap();

}  // namespace podloop
