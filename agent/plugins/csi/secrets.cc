#include "agent/plugins/csi/secrets.h"

#include <fmt/core.h>

#include "base/text.h"

namespace podloop::csi {
namespace {

json::object TokenRequestFor(const Pod& pod, const TokenRequest& request) {
  json::object spec;
  spec["boundObjectRef"] = {{"apiVersion", "v1"}, {"kind", "Pod"}, {"name", pod.name}, {"uid", pod.uid.value}};
  if (request.seconds) spec["expirationSeconds"] = *request.seconds;
  if (!request.audience.empty()) spec["audiences"].emplace_array().emplace_back(request.audience);
  return {{"apiVersion", "authentication.k8s.io/v1"}, {"kind", "TokenRequest"}, {"spec", std::move(spec)}};
}

}  // namespace

Task<Result<StringMap>> ReadSecret(ApiServer& api, SecretName secret, PodPtr pod) {
  StringMap data;
  if (secret.name.empty()) co_return data;
  if (secret.ns.empty()) secret.ns = pod->ns;
  const ApiServer::Answer answer = co_await api.Get(CorePath(secret.ns, "secrets", secret.name));
  if (!answer) {
    co_return Reworded(answer.error(),
                       fmt::format("cannot read secret {}/{}: {}", secret.ns, secret.name, answer.error().message));
  }
  for (const auto& [key, value] : JsonView(*answer)["data"].Map()) data[key] = DecodeBase64(value).value_or("");
  co_return data;
}

std::vector<std::string> ValuesOf(const StringMap& secrets) {
  std::vector<std::string> values;
  values.reserve(secrets.size());
  for (const auto& [key, value] : secrets) values.push_back(value);
  return values;
}

Task<Result<Tokens>> FreshTokens(ApiServer& api, PodPtr pod, std::vector<TokenRequest> requests, Tokens held) {
  const TimePoint began = api.loop().Now();
  if (requests.empty()) co_return Tokens();
  if (held.requests == requests && began < held.renew_at) co_return held;
  const std::string account = pod->spec.service_account.empty() ? "default" : pod->spec.service_account;
  Tokens tokens{.requests = requests, .renew_at = began + 24h};
  json::object by_audience;
  for (const TokenRequest& request : requests) {
    const ApiServer::Answer answer = co_await api.Send("POST", CorePath(pod->ns, "serviceaccounts", account) + "/token",
                                                       TokenRequestFor(*pod, request));
    if (!answer) {
      co_return Reworded(answer.error(),
                         fmt::format("cannot get a token of service account {}: {}", account, answer.error().message));
    }
    const JsonView status = JsonView(*answer)["status"];
    if (status["token"].Text().empty()) co_return Error{"the API server's answer holds no token"};
    by_audience[request.audience] = {{"token", status["token"].Value()},
                                     {"expirationTimestamp", status["expirationTimestamp"].Value()}};
    tokens.values.push_back(status["token"].String());
    const Seconds lifetime(JsonView(*answer)["spec"]["expirationSeconds"].Int());
    tokens.renew_at = std::min<TimePoint>(tokens.renew_at, began + std::clamp<Seconds>(lifetime / 5 * 4, 0s, 24h));
  }
  tokens.json = json::serialize(by_audience);
  co_return tokens;
}

}  // namespace podloop::csi
