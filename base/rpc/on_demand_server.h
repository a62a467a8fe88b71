#pragma once

#include <optional>

#include "base/rpc/server.h"

namespace podloop::rpc {

// A unix socket that gets its Server, with the thread and the memory, when the first caller connects.
class OnDemandServer {
 public:
  static Result<std::unique_ptr<OnDemandServer>> Listen(UvLoop& loop, const std::string& path, Service service) {
    Result<Listener> listener = ListenUnix(path);
    if (!listener) return listener.error();
    auto made = std::make_unique<OnDemandServer>(std::move(*listener), std::move(service));
    auto knock = FdWatch::Start(loop, made->listener_.fd.get(), [&loop, self = made.get()] { self->Begin(loop); });
    if (!knock) return knock.error();
    made->knock_.emplace(std::move(*knock));
    return made;
  }

  OnDemandServer(Listener listener, Service service) : listener_(std::move(listener)), service_(std::move(service)) {}

 private:
  void Begin(UvLoop& loop) {
    knock_.reset();
    server_.emplace(loop, std::move(listener_), std::move(service_));
  }

  Listener listener_;
  Service service_;
  std::optional<FdWatch> knock_;
  std::optional<Server> server_;
};

}  // namespace podloop::rpc
