#include "agent/server/read_only_routes.h"

#include "agent/loop/interfaces/pod_directory.h"
#include "agent/server/process_metrics.h"
#include "agent/server/route_helpers.h"
#include "agent/stats/pod_state_format.h"
#include "agent/stats/stats.h"
#include "api/schema/pod_codec.h"
#include "base/loop/async.h"
#include "base/text.h"
#include "probes/probe_manager.h"

namespace podloop {
namespace {

constexpr std::string_view kMetricsType = "text/plain; version=0.0.4; charset=utf-8";
constexpr size_t kPieceBytes = 32 << 10;

// `text` goes first. A short page is sent whole.
Task<> SendPieces(Loop& loop, std::string_view type, std::string text, Pieces more, HttpExchange& exchange) {
  bool streaming = false;
  while (more(text)) {
    if (text.size() < kPieceBytes) continue;
    if (!std::exchange(streaming, true)) std::ignore = co_await exchange.BeginStream(200, type);
    const Status sent = co_await exchange.Write(text);
    if (!sent) co_return;
    text.clear();
    // A write to a fast reader does not wait, so probes would.
    co_await Sleep(loop, 0s);
  }
  if (!streaming) co_return exchange.Respond(200, std::move(text), type);
  std::ignore = co_await exchange.Write(text);
}

// Clients count on a status, which the kubelet always serves. Its own first one says Pending even of a pod that runs.
std::string EncodeListedPod(const PodView& view) {
  std::string pod = EncodePod(*view.pod, view.status);
  if (view.status == nullptr) pod.insert(pod.size() - 1, R"(,"status":{})");
  return pod;
}

Pieces PodListItems(const PodDirectory& pods) {
  return [&pods, uids = pods.Uids(), next = size_t{0}, separator = std::string_view()](std::string& text) mutable {
    if (next == uids.size()) {
      text += "]}\n";
      return false;
    }
    if (const std::optional<PodView> view = pods.Find(uids[next++]); view && view->wanted) {
      text.append(std::exchange(separator, ",")).append(EncodeListedPod(*view));
    }
    return true;
  };
}

}  // namespace

Task<> ReadOnlyRoutes::Serve(HttpExchange& exchange) {
  if (!RequireGet(exchange)) co_return;
  const std::string route = Join(exchange.segments(), "/");
  MetricsWriter metrics;
  if (route == "healthz" || route.starts_with("healthz/")) {
    const HttpResponse answer = route == "healthz" ? checks_.RunAll(exchange.query()) : checks_.RunOne(route.substr(8));
    exchange.Respond(answer.status, answer.body);
  } else if (route == "pods") {
    co_await SendPieces(loop_, kJsonType, R"({"kind":"PodList","apiVersion":"v1","metadata":{},"items":[)",
                        PodListItems(sources_.pods), exchange);
  } else if (route == "metrics") {
    co_await ServeMetrics(exchange);
  } else if (route == "metrics/cadvisor") {
    Pieces page = co_await sources_.stats.CadvisorMetrics();
    co_await SendPieces(loop_, kMetricsType, "", std::move(page), exchange);
  } else if (route == "metrics/probes") {
    sources_.probes.WriteMetrics(metrics);
    exchange.Respond(200, metrics.Take(), kMetricsType);
  } else if (route == "metrics/resource") {
    exchange.Respond(200, co_await sources_.stats.ResourceMetrics(), kMetricsType);
  } else if (route == "metrics/slis") {
    checks_.WriteMetrics(metrics);
    WriteProcessStart(metrics);
    exchange.Respond(200, metrics.Take(), kMetricsType);
  } else if (route == "stats/summary") {
    Result<Pieces> page = co_await sources_.stats.Summary(QueryFlag(exchange.query(), "only_cpu_and_memory"));
    if (!page) co_return exchange.Respond(500, "Internal Error: " + page.error().message + "\n");
    co_await SendPieces(loop_, kJsonType, "", std::move(*page), exchange);
  } else {
    RespondNotFound(exchange);
  }
}

Task<> ReadOnlyRoutes::ServeMetrics(HttpExchange& exchange) {
  MetricsWriter metrics;
  sources_.write_metrics(metrics);
  WriteProcessMetrics(metrics);
  // In a cluster these series are kube-state-metrics' own, and each pod would count twice.
  if (!settings_.cluster.kubeconfig.empty()) co_return exchange.Respond(200, metrics.Take(), kMetricsType);
  co_await SendPieces(loop_, kMetricsType, metrics.Take(), EncodePodStateMetrics(sources_.pods, settings_.node.name),
                      exchange);
}

}  // namespace podloop
