#include "agent/server/route_helpers.h"

#include "base/text.h"

namespace podloop {

void RespondNotFound(HttpExchange& exchange) { exchange.Respond(404, "404 page not found\n"); }

bool RequireGet(HttpExchange& exchange) {
  if (exchange.request().method == "GET" || exchange.request().method == "HEAD") return true;
  exchange.AddHeader("Allow", "GET, HEAD");
  exchange.Respond(405, "405: Method Not Allowed\n");
  return false;
}

bool QueryFlag(const Query& query, std::string_view name) {
  const std::optional<std::string_view> value = query.Find(name);
  return value && *value != "0" && !EqualsIgnoringCase(*value, "false");
}

std::optional<PodView> FindNamedPod(const PodDirectory& pods, std::string_view ns, std::string_view name,
                                    std::string_view uid) {
  std::optional<PodView> found;
  for (const PodUid& candidate : pods.Uids()) {
    if (!uid.empty() && candidate.value != uid) continue;
    std::optional<PodView> view = pods.Find(candidate);
    if (view && view->pod->ns == ns && view->pod->name == name && (!found || view->wanted)) found = std::move(view);
  }
  return found;
}

}  // namespace podloop
