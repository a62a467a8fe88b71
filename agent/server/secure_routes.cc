#include "agent/server/secure_routes.h"

#include "agent/server/container_routes.h"
#include "agent/server/read_only_routes.h"

namespace podloop {

SecureRoutes::SecureRoutes(UvLoop& loop, const Settings& settings, const ServerSources& sources)
    : loop_(loop),
      settings_(settings),
      sources_(sources),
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
  const bool debugging =
      stream || first_segment == "containerLogs" || first_segment == "runningpods" || first_segment == "configz";
  if (!debugging) co_return co_await ServeReadOnly(sources_, exchange);
  if (!settings_.secure_server.debugging_handlers) co_return exchange.Respond(405, "Debug endpoints are disabled.\n");
  if (stream) {
    const StreamOpener open = std::bind_front(&Runtime::OpenStream, &sources_.runtime);
    co_return co_await ServeStream(loop_, sources_.pods, open, *stream, exchange);
  }
  if (!RequireGet(exchange)) co_return;
  if (first_segment == "containerLogs") {
    co_await ServeContainerLogs(loop_, sources_.pods, settings_.paths, exchange);
  } else if (exchange.segments().size() > 1) {
    RespondNotFound(exchange);
  } else if (first_segment == "runningpods") {
    co_await ServeRunningPods(sources_.runtime, exchange);
  } else {
    exchange.Respond(200, "{\"kubeletconfig\":" + settings_.effective_json + "}", kJsonType);
  }
}

}  // namespace podloop
