#pragma once

#include "agent/cluster/client/api_server.h"
#include "api/pod.h"

namespace podloop {

struct IssuedToken {
  std::string token;
  std::string expires_at;  // As the server spells it.
  Duration renew_after{};  // 80% of its lifetime, or else a day.
};

std::string ServiceAccountOf(const Pod& pod);
// A token of the pod's service account that ends with the pod. What is left empty is the server's to choose.
Task<Result<IssuedToken>> RequestToken(ApiServer& api, PodPtr pod, std::string audience,
                                       std::optional<int64_t> seconds);

}  // namespace podloop
