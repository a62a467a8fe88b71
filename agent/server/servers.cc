#include "agent/server/servers.h"

#include "agent/server/read_only_routes.h"
#include "agent/server/route_helpers.h"
#include "agent/server/secure_routes.h"
#include "base/log.h"
#include "base/net/socket.h"

namespace podloop {
namespace {

// Followed logs and exec sessions stay open, and their reader may be a pager that waits for a key.
constexpr HttpServerLimits kSecureLimits{.connections = 512, .header_bytes = 256 << 10, .write_time = 4h};

// By default a lone machine has no other port for its Prometheus to read. Only the machine itself gets metrics here.
bool HealthPortServesMetrics(const Settings& settings) {
  return settings.cluster.kubeconfig.empty() && IsLoopbackAddress(settings.server.healthz_address);
}

Task<> ServeHealthzPort(ReadOnlyRoutes& routes, bool with_metrics, HttpExchange& exchange) {
  const std::string first_segment = exchange.segments().empty() ? "" : exchange.segments()[0];
  if (first_segment != "healthz" && !(with_metrics && first_segment == "metrics")) co_return RespondNotFound(exchange);
  co_await routes.Serve(exchange);
}

}  // namespace

Servers::Servers(ServerSources sources) : sources_(std::move(sources)) {}
Servers::~Servers() = default;

Result<std::unique_ptr<Servers>> Servers::Start(UvLoop& loop, const Settings& settings, ServerSources sources) {
  auto servers = std::make_unique<Servers>(std::move(sources));
  const ServerSources& shown = servers->sources_;
  servers->read_only_routes_ = std::make_unique<ReadOnlyRoutes>(loop, settings, shown);
  ReadOnlyRoutes& read_only = *servers->read_only_routes_;
  const auto listen = [&](std::string_view field, const std::string& address, int port, auto... how) -> Status {
    if (port == 0) return {};
    Result<Listener> listener = ListenTcp(address, port);
    if (!listener) return Error{fmt::format("{}: {}", field, listener.error().message), listener.error().code};
    servers->listeners_.push_back(std::make_unique<HttpServer>(loop, std::move(*listener), std::move(how)...));
    return {};
  };

  const ServerSettings& plain = settings.server;
  Status status = listen("healthzPort", plain.healthz_address, plain.healthz_port,
                         [&read_only, with_metrics = HealthPortServesMetrics(settings)](HttpExchange& exchange) {
                           return ServeHealthzPort(read_only, with_metrics, exchange);
                         });
  if (!status) return status.error();
  status = listen("readOnlyPort", plain.address, plain.read_only_port,
                  [&read_only](HttpExchange& exchange) { return read_only.Serve(exchange); });
  if (!status) return status.error();

  const SecureServerSettings& secure = settings.secure_server;
  if (!secure.enabled || !CanAuthenticateAnyone(secure, shown.reviewer)) return servers;
  if (status = CheckTlsFiles(secure); !status) return status.error();
  if (secure.authorization_webhook && shown.reviewer == nullptr) {
    log::Warn("authorization.mode is Webhook and there is no cluster to ask, so port {} refuses everyone", secure.port);
  }
  servers->secure_routes_ = std::make_unique<SecureRoutes>(loop, settings, shown, read_only);
  SecureRoutes& routes = *servers->secure_routes_;
  status = listen(
      "port", secure.address, secure.port, [&routes](HttpExchange& exchange) { return routes.Serve(exchange); },
      kSecureLimits, [&routes] { return routes.tls().Current(); });
  if (!status) return status.error();
  return servers;
}

}  // namespace podloop
