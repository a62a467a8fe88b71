#include "agent/server/read_only_routes.h"

#include "agent/loop/interfaces/pod_directory.h"
#include "agent/server/process_metrics.h"
#include "agent/stats/stats.h"
#include "api/schema/pod_codec.h"
#include "base/text.h"
#include "probes/probe_manager.h"

namespace podloop {
namespace {

constexpr std::string_view kMetricsType = "text/plain; version=0.0.4; charset=utf-8";
constexpr size_t kPodListPiece = 32 << 10;

void ServeHealth(const ServerSources& sources, HttpExchange& exchange) {
  const Status health = sources.health();
  exchange.Respond(health ? 200 : 500, health ? "ok" : "healthz check failed: " + health.error().message + "\n");
}

// A piece at a time, so that the list costs the same memory at any length.
Task<> ServePods(const PodDirectory& pods, HttpExchange& exchange) {
  std::string text = R"({"kind":"PodList","apiVersion":"v1","metadata":{},"items":[)";
  std::string_view separator;
  bool streaming = false;
  for (const PodUid& uid : pods.Uids()) {
    if (const std::optional<PodView> view = pods.Find(uid); view && view->wanted) {
      text.append(std::exchange(separator, ",")).append(EncodePod(*view->pod, view->status));
    }
    if (text.size() < kPodListPiece) continue;
    if (!std::exchange(streaming, true)) std::ignore = co_await exchange.BeginStream(200, kJsonType);
    const Status sent = co_await exchange.Write(text);
    if (!sent) co_return;
    text.clear();
  }
  text += "]}\n";
  if (!streaming) co_return exchange.Respond(200, std::move(text), kJsonType);
  std::ignore = co_await exchange.Write(text);
}

Task<> ServeSummary(Stats& stats, HttpExchange& exchange) {
  Result<std::string> summary = co_await stats.Summary(QueryFlag(exchange.query(), "only_cpu_and_memory"));
  if (!summary) co_return exchange.Respond(500, "Internal Error: " + summary.error().message + "\n");
  exchange.Respond(200, std::move(*summary), kJsonType);
}

}  // namespace

Task<> ServeReadOnly(const ServerSources& sources, HttpExchange& exchange) {
  if (!RequireGet(exchange)) co_return;
  const std::string route = Join(exchange.segments(), "/");
  MetricsWriter metrics;
  if (route == "healthz") {
    ServeHealth(sources, exchange);
  } else if (route == "pods") {
    co_await ServePods(sources.pods, exchange);
  } else if (route == "metrics") {
    sources.write_metrics(metrics);
    WriteProcessMetrics(metrics);
    exchange.Respond(200, metrics.Take(), kMetricsType);
  } else if (route == "metrics/probes") {
    sources.probes.WriteMetrics(metrics);
    exchange.Respond(200, metrics.Take(), kMetricsType);
  } else if (route == "metrics/resource") {
    exchange.Respond(200, co_await sources.stats.ResourceMetrics(), kMetricsType);
  } else if (route == "stats/summary") {
    co_await ServeSummary(sources.stats, exchange);
  } else {
    RespondNotFound(exchange);
  }
}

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

}  // namespace podloop
