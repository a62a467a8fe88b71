#pragma once

#include <memory>
#include <string>

#include "base/net/socket.h"
#include "base/rpc/service.h"

namespace podloop::rpc {

// Serves gRPC in plain text, at the cost of one thread. Destroying it cancels its handlers and drops its connections.
// A request may be up to 16 MiB, and a stream whose reader falls 16 MiB behind is cancelled.
class Server {
 public:
  // On a unix socket that only this user can connect to.
  static Result<std::unique_ptr<Server>> Listen(UvLoop& loop, const std::string& path, Service service);
  Server(UvLoop& loop, Listener listener, Service service);
  ~Server();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace podloop::rpc
