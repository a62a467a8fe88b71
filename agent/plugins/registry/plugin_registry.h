#pragma once

#include <map>
#include <optional>

#include "agent/plugins/registry/plugin_report.h"
#include "agent/plugins/registry/plugin_sockets.h"
#include "agent/plugins/registry/registrar.h"
#include "base/loop/async.h"
#include "base/metrics.h"

namespace podloop {

// Keeps a plugin registered for each socket. Each has a task of its own, so none waits for another.
class PluginRegistry {
 public:
  PluginRegistry(Loop& loop, RegistrarAt registrar_at) : loop_(loop), registrar_at_(std::move(registrar_at)) {}

  // Before the first Follow. `handler` must outlive the registry.
  void AddHandler(std::string_view type, PluginHandler& handler);
  // `sockets` are all that there are now.
  void Follow(const PluginSockets& sockets);

  std::vector<PluginReport> Report() const;
  void WriteMetrics(MetricsWriter& out) const;

 private:
  struct Socket {
    SocketIdentity identity;
    Plugin plugin;                     // What it last said of itself.
    PluginHandler* handler = nullptr;  // Set while it is owed a Deregister.
    uint64_t rank = 0;                 // Among the calls of Register that have succeeded; 0 unless its own has.
    bool registered = false;           // The plugin has been told so.
    int failures = 0;
    std::string error;
    TaskGroup handshakes;
  };

  Task<> RegisterWithBackOff(std::string path, Socket& socket);
  Task<Status> Handshake(std::string path, Socket& socket);
  Task<Status> HandOver(Socket& socket);
  void Deregister(Socket& socket);

  Loop& loop_;
  RegistrarAt registrar_at_;
  std::map<std::string, PluginHandler*, std::less<>> handlers_;
  uint64_t last_id_ = 0;
  uint64_t last_rank_ = 0;
  uint64_t failures_ = 0;
  std::map<std::string, Socket> sockets_;
};

}  // namespace podloop
