#pragma once

#include "agent/server/health_checks.h"
#include "agent/server/servers.h"
#include "base/net/http_server.h"

namespace podloop {

// /healthz, /pods, /metrics and /stats, with all that lies below them.
class ReadOnlyRoutes {
 public:
  ReadOnlyRoutes(Loop& loop, const Settings& settings, const ServerSources& sources)
      : loop_(loop), settings_(settings), sources_(sources), checks_(sources.health) {}

  Task<> Serve(HttpExchange& exchange);

 private:
  Task<> ServeMetrics(HttpExchange& exchange);

  Loop& loop_;
  const Settings& settings_;
  const ServerSources& sources_;
  HealthChecks checks_;
};

}  // namespace podloop
