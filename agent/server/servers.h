#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "api/reviewer.h"
#include "api/settings.h"
#include "base/metrics.h"
#include "base/net/tls.h"

namespace podloop {

class HttpServer;
class PodDirectory;
class ProbeManager;
class ReadOnlyRoutes;
class Runtime;
class SecureRoutes;
class Stats;

// What the endpoints show and act on.
struct ServerSources {
  const PodDirectory& pods;
  const ProbeManager& probes;
  Stats& stats;
  Runtime& runtime;
  std::function<Status()> health;
  std::function<void(MetricsWriter&)> write_metrics;  // All but the process's own.
  Reviewer* reviewer = nullptr;                       // Null without a cluster.
  // Under serverTLSBootstrap: the serving certificate, once the cluster has issued one.
  std::function<std::optional<KeyPair>()> issued_certificate{};
  std::function<std::vector<std::string>()> serving_hosts{};  // The node's addresses and names.
};

// The kubelet's three listeners: the healthz port, the read-only port and the HTTPS port.
class Servers {
 public:
  // Fails if a port is taken or a TLS file cannot be read. `settings` must outlive the result.
  static Result<std::unique_ptr<Servers>> Start(UvLoop& loop, const Settings& settings, ServerSources sources);

  explicit Servers(ServerSources sources);
  ~Servers();

 private:
  ServerSources sources_;
  std::unique_ptr<ReadOnlyRoutes> read_only_routes_;
  std::unique_ptr<SecureRoutes> secure_routes_;
  std::vector<std::unique_ptr<HttpServer>> listeners_;
};

}  // namespace podloop
