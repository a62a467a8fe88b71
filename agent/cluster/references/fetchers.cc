#include "agent/cluster/references/fetchers.h"

#include <algorithm>

#include "agent/cluster/client/tokens.h"
#include "agent/cluster/references/objects.h"
#include "base/net/url.h"

namespace podloop {
namespace {

Task<> FetchOnce(ApiServer& api, Lookups::Lookup& lookup, std::function<Task<Result<Lookups::Answer>>()> attempt) {
  for (RetryDelay delay(100ms, 10s);;) {
    Result<Lookups::Answer> answer = co_await attempt();
    if (answer) co_return lookup.Publish(std::move(*answer));
    lookup.Fail(answer.error());
    co_await api.Pause(delay.Next(api.loop()));
  }
}

Task<Result<Lookups::Answer>> ReadBoundVolume(ApiServer& api, PodPtr pod, ClaimVolume claim, const NodeFacts& node) {
  const ApiServer::Answer claimed = co_await api.Get(CorePath(pod->ns, "persistentvolumeclaims", claim.claim_name));
  if (!claimed) co_return claimed.error();
  const Result<std::string> name = VolumeOfClaim(*claimed, claim, *pod);
  if (!name) co_return name.error();
  const ApiServer::Answer volume = co_await api.Get("/api/v1/persistentvolumes/" + EscapeUrlPart(*name));
  if (!volume) co_return volume.error();
  const Result<BoundVolume> place = PlaceOfVolume(*volume, *claimed, node);
  if (!place) co_return place.error();
  co_return *place;
}

Task<Result<Lookups::Answer>> ReadHandler(ApiServer& api, std::string runtime_class) {
  const ApiServer::Answer answer =
      co_await api.Get("/apis/node.k8s.io/v1/runtimeclasses/" + EscapeUrlPart(runtime_class));
  if (!answer) co_return answer.error();
  co_return JsonView(*answer)["handler"].String();
}

}  // namespace

Task<> PollAccount(ApiServer& api, Lookups::Lookup& lookup, std::string ns, std::string name) {
  for (RetryDelay delay(100ms, 1min);;) {
    const ApiServer::Answer answer = co_await api.Get(CorePath(ns, "serviceaccounts", name));
    if (answer) {
      delay.Reset();
      const JsonView metadata = JsonView(*answer)["metadata"];
      lookup.Publish(ServiceAccount{metadata["uid"].String(), metadata["annotations"].Map()});
      co_await lookup.RestFor(4min + api.loop().Jitter(1min));
    } else {
      lookup.Fail(answer.error());
      co_await api.Pause(delay.Next(api.loop()));
    }
  }
}

Task<> KeepTokenFresh(ApiServer& api, Lookups::Lookup& lookup, PodPtr pod, TokenProjection token) {
  for (RetryDelay delay(100ms, 1min);;) {
    const Result<IssuedToken> issued = co_await RequestToken(api, pod, token.audience, token.lifetime.count());
    if (issued) {
      lookup.Publish(issued->token);
      delay.Reset();
      co_await Sleep(api.loop(), std::max<Duration>(issued->renew_after, 1min) - api.loop().Jitter(10s));
    } else {
      lookup.Fail(issued.error());
      co_await api.Pause(delay.Next(api.loop()));
    }
  }
}

Task<> FetchClaim(ApiServer& api, Lookups::Lookup& lookup, PodPtr pod, ClaimVolume claim, const NodeFacts& node) {
  return FetchOnce(api, lookup, [&api, &node, pod, claim] { return ReadBoundVolume(api, pod, claim, node); });
}

Task<> FetchRuntimeHandler(ApiServer& api, Lookups::Lookup& lookup, std::string runtime_class) {
  return FetchOnce(api, lookup, [&api, runtime_class] { return ReadHandler(api, runtime_class); });
}

}  // namespace podloop
