#include "agent/server/secure_routes.h"

#include <algorithm>

#include "agent/server/agent_pages.h"
#include "agent/server/container_logs.h"
#include "agent/server/container_streams.h"
#include "agent/server/node_logs.h"
#include "agent/server/read_only_routes.h"
#include "agent/server/route_helpers.h"
#include "agent/server/running_pods.h"

namespace podloop {

SecureRoutes::SecureRoutes(UvLoop& loop, const Settings& settings, const ServerSources& sources,
                           ReadOnlyRoutes& read_only)
    : loop_(loop),
      settings_(settings),
      sources_(sources),
      read_only_(read_only),
      tls_(loop, settings, sources.issued_certificate, sources.serving_hosts),
      gatekeeper_(loop, settings.secure_server, sources.reviewer) {}

Task<> SecureRoutes::Serve(HttpExchange& exchange) {
  const Result<TlsContextPtr> tls = co_await tls_.Current();
  // Access and route are decided by the same word, so that no spelling of a path can set them apart.
  const std::string first_segment = exchange.segments().empty() ? "" : exchange.segments()[0];
  const std::optional<HttpResponse> refusal = co_await gatekeeper_.Refusal(
      {.certificate = tls ? (*tls)->VerifyClient(exchange.stream()) : Error{"no client CA"},
       .authorization = std::string(FindHeader(exchange.request().headers, "Authorization").value_or("")),
       .method = exchange.request().method,
       .first_segment = first_segment});
  if (refusal) co_return exchange.Respond(refusal->status, refusal->body + "\n");
  co_await Route(first_segment, exchange);
}

Task<> SecureRoutes::Route(std::string_view first_segment, HttpExchange& exchange) {
  const std::optional<cri::StreamRequest::Kind> stream = StreamKindOf(first_segment);
  constexpr std::string_view kDebugging[] = {"containerLogs", "runningpods", "configz", "statusz",
                                             "flagz",         "logs",        "debug"};
  if (!stream && std::ranges::count(kDebugging, first_segment) == 0) co_return co_await read_only_.Serve(exchange);
  if (!settings_.secure_server.debugging_handlers) co_return exchange.Respond(405, "Debug endpoints are disabled.\n");
  if (first_segment == "debug") co_return ServeDebugFlags(settings_, exchange);
  if (stream) {
    const StreamOpener open = std::bind_front(&Runtime::OpenStream, &sources_.runtime);
    co_return co_await ServeStream(loop_, sources_.pods, open, *stream, exchange);
  }
  if (!RequireGet(exchange)) co_return;
  if (first_segment == "containerLogs") {
    co_await ServeContainerLogs(loop_, sources_.pods, settings_.paths, exchange);
  } else if (first_segment == "logs") {
    co_await ServeNodeLogs(loop_, settings_, "/var/log", exchange);
  } else if (exchange.segments().size() > 1) {
    RespondNotFound(exchange);
  } else if (first_segment == "runningpods") {
    co_await ServeRunningPods(sources_.runtime, exchange);
  } else if (first_segment == "statusz") {
    exchange.Respond(200, StatusPage(loop_.WallNow()));
  } else if (first_segment == "flagz") {
    exchange.Respond(200, FlagsPage(settings_));
  } else {
    exchange.Respond(200, "{\"kubeletconfig\":" + settings_.effective_json + "}", kJsonType);
  }
}

}  // namespace podloop
