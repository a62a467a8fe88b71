#pragma once

// What a driver is given to prove itself with. None of it is written to disk.

#include "agent/cluster/client/api_server.h"
#include "agent/plugins/csi/driver_spec.h"
#include "api/pod.h"

namespace podloop::csi {

// Read anew for each call. Empty if `secret` names none.
Task<Result<StringMap>> ReadSecret(ApiServer& api, SecretName secret, PodPtr pod);
std::vector<std::string> ValuesOf(const StringMap& secrets);

struct Tokens {
  std::vector<TokenRequest> requests;
  std::string json;  // From audience to token and expiry. Empty if none was asked for.
  std::vector<std::string> values;
  TimePoint renew_at;
};
// Returns `held` unless those are for other requests, or are past 80% of their lifetime.
Task<Result<Tokens>> FreshTokens(ApiServer& api, PodPtr pod, std::vector<TokenRequest> requests, Tokens held);

}  // namespace podloop::csi
