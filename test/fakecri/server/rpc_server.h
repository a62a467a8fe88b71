#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/result.h"
#include "base/task.h"
#include "base/uv_loop.h"

namespace podloop {

// Serves any gRPC method that takes one request, on the loop. Destroying it drops its connections.
class RpcServer {
 public:
  using Send = std::function<void(std::string)>;
  // Sends the replies and returns the status. It is cancelled if the caller goes away.
  using Handler = std::function<Task<Status>(std::string method, std::string request, Send send)>;

  // `address` is unix:PATH or IP:PORT, where port 0 picks one.
  static Result<RpcServer> Listen(UvLoop& loop, const std::string& address, Handler handler);
  int port() const;

 private:
  class State;
  explicit RpcServer(std::shared_ptr<State> state) : state_(std::move(state)) {}
  std::shared_ptr<State> state_;
};

}  // namespace podloop
