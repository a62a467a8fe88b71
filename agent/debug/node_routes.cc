#include <algorithm>

#include "agent/debug/routes.h"
#include "base/text.h"

namespace podloop::debug {

Task<Status> GetNode(const Request& request) {
  co_return request.Reply(EncodeNode(request.parts, request.agent_started_at));
}

Task<Status> GetManifests(const Request& request) {
  if (request.for_root && request.parts.rescan) co_await request.parts.rescan();
  co_return request.Reply(EncodeManifests(request.parts.manifests()));
}

Task<Status> GetUsage(const Request& request) {
  std::optional<PodName> only;
  if (!request.Get("pod").empty()) {
    const Result<PodName> pod = request.Look().Resolve(request.Get("namespace"), request.Get("pod"));
    if (!pod) co_return pod.error();
    only = *pod;
  }
  Task<Result<NodeUsage>> reading =
      request.recent_usage != nullptr ? request.recent_usage->Get() : request.parts.stats.Gather(/*with_rates=*/true);
  Result<NodeUsage> usage = co_await reading;
  if (!usage) co_return usage.error();
  std::erase_if(usage->pods, [&](const PodUsage& pod) {
    return only ? NameOf(*pod.pod) != *only : !request.Lists(pod.pod->ns, AppOf(*pod.pod));
  });
  if (usage->pods.empty() && only) co_return Error{"no container of that pod is running", Code::kNotFound};
  co_return request.Reply(EncodeUsage(*usage, request.parts.node));
}

Task<Status> GetConfig(const Request& request) {
  request.exchange.Respond(200, request.parts.settings.effective_json + '\n', kJsonType);
  co_return Status();
}

Task<Status> PutLogLevel(const Request& request) {
  const std::optional<log::Level> level = log::ParseLevel(Trim(request.exchange.request().body));
  if (!level) co_return Error{"the log level must be debug, info, warn or error", Code::kInvalid};
  log::SetLevel(*level);
  co_return request.Reply(json::object{{"logLevel", log::Name(*level)}});
}

}  // namespace podloop::debug
