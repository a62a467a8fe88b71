#include "agent/plugins/csi/secrets.h"

#include <fmt/core.h>

#include <algorithm>

#include "agent/cluster/client/tokens.h"
#include "base/text.h"

namespace podloop::csi {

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
  Tokens tokens{.requests = requests, .renew_at = began + 24h};
  json::object by_audience;
  for (const TokenRequest& request : requests) {
    const Result<IssuedToken> issued = co_await RequestToken(api, pod, request.audience, request.seconds);
    if (!issued) {
      co_return Reworded(issued.error(), fmt::format("cannot get a token of service account {}: {}",
                                                     ServiceAccountOf(*pod), issued.error().message));
    }
    by_audience[request.audience] = {{"token", issued->token}, {"expirationTimestamp", issued->expires_at}};
    tokens.values.push_back(issued->token);
    tokens.renew_at = std::min<TimePoint>(tokens.renew_at, began + issued->renew_after);
  }
  tokens.json = json::serialize(by_audience);
  co_return tokens;
}

}  // namespace podloop::csi
