#pragma once

#include <optional>

#include "agent/plugins/registry/plugin_registry.h"
#include "agent/plugins/registry/socket_watch.h"
#include "api/settings.h"

namespace podloop {

// The registry, fed from ROOT/plugins_registry. Declare it after the handlers, since its tasks run inside them.
class PluginRegistration {
 public:
  PluginRegistration(UvLoop& loop, const PathSettings& paths)
      : loop_(loop), folder_(paths.root_dir + "/plugins_registry"), registry_(loop, GrpcRegistrars(loop)) {}

  // Each handler is added to it before Start.
  PluginRegistry& registry() { return registry_; }
  const PluginRegistry& registry() const { return registry_; }
  void Start() { watch_.emplace(loop_, folder_, std::bind_front(&PluginRegistry::Follow, &registry_)); }

 private:
  UvLoop& loop_;
  std::string folder_;
  PluginRegistry registry_;
  std::optional<SocketWatch> watch_;
};

}  // namespace podloop
