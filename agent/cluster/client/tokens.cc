#include "agent/cluster/client/tokens.h"

#include <algorithm>

namespace podloop {
namespace {

json::object TokenRequestFor(const Pod& pod, const std::string& audience, std::optional<int64_t> seconds) {
  json::object spec;
  spec["boundObjectRef"] = {{"apiVersion", "v1"}, {"kind", "Pod"}, {"name", pod.name}, {"uid", pod.uid.value}};
  if (seconds) spec["expirationSeconds"] = *seconds;
  if (!audience.empty()) spec["audiences"].emplace_array().emplace_back(audience);
  return {{"apiVersion", "authentication.k8s.io/v1"}, {"kind", "TokenRequest"}, {"spec", std::move(spec)}};
}

}  // namespace

std::string ServiceAccountOf(const Pod& pod) {
  return pod.spec.service_account.empty() ? "default" : pod.spec.service_account;
}

Task<Result<IssuedToken>> RequestToken(ApiServer& api, PodPtr pod, std::string audience,
                                       std::optional<int64_t> seconds) {
  auto request = api.Send("POST", CorePath(pod->ns, "serviceaccounts", ServiceAccountOf(*pod)) + "/token",
                          TokenRequestFor(*pod, audience, seconds));
  const ApiServer::Answer answer = co_await request;
  if (!answer) co_return answer.error();
  const JsonView status = JsonView(*answer)["status"];
  if (status["token"].Text().empty()) co_return Error{"the API server's answer holds no token"};
  const Seconds lifetime(JsonView(*answer)["spec"]["expirationSeconds"].Int(seconds.value_or(0)));
  co_return IssuedToken{status["token"].String(), status["expirationTimestamp"].String(),
                        std::clamp<Seconds>(lifetime / 5 * 4, 0s, 24h)};
}

}  // namespace podloop
