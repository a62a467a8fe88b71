#pragma once

#include <functional>
#include <memory>

#include "agent/plugins/registry/plugin_handler.h"

namespace podloop {

class UvLoop;

// A plugin's side of the handshake. Each call has a deadline, and the connection ends with this object.
class Registrar {
 public:
  virtual ~Registrar() = default;

  // As the plugin gave it, unchecked, and with no id.
  virtual Task<Result<Plugin>> GetInfo() = 0;
  virtual Task<Status> NotifyRegistrationStatus(Status verdict) = 0;
};

using RegistrarAt = std::function<std::unique_ptr<Registrar>(const std::string& socket)>;

RegistrarAt GrpcRegistrars(UvLoop& loop);

}  // namespace podloop
