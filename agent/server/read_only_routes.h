#pragma once

#include "agent/server/servers.h"
#include "base/net/http_server.h"

namespace podloop {

// /healthz, /pods, /metrics, /metrics/probes, /metrics/resource and /stats/summary.
Task<> ServeReadOnly(const ServerSources& sources, HttpExchange& exchange);

void RespondNotFound(HttpExchange& exchange);
// Answers 405 and says no, unless the method is GET or HEAD.
bool RequireGet(HttpExchange& exchange);
// Kubernetes reads any value but "false" and "0" as true.
bool QueryFlag(const Query& query, std::string_view name);

}  // namespace podloop
