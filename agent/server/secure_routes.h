#pragma once

#include "agent/server/gatekeeper.h"
#include "agent/server/servers.h"
#include "agent/server/serving_tls.h"
#include "base/net/http_server.h"

namespace podloop {

// What the HTTPS port serves. Every request passes the gatekeeper first.
class SecureRoutes {
 public:
  SecureRoutes(UvLoop& loop, const Settings& settings, const ServerSources& sources, ReadOnlyRoutes& read_only);

  Task<> Serve(HttpExchange& exchange);
  ServingTls& tls() { return tls_; }

 private:
  Task<> Route(std::string_view first_segment, HttpExchange& exchange);

  UvLoop& loop_;
  const Settings& settings_;
  const ServerSources& sources_;
  ReadOnlyRoutes& read_only_;
  ServingTls tls_;
  Gatekeeper gatekeeper_;
};

}  // namespace podloop
