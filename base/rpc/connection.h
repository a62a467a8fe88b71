#pragma once

#include <grpcpp/channel.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/rpc/lent_socket.h"

namespace podloop::rpc {

// A gRPC channel over one socket that the loop has connected. Such a channel has no resolver, proxy, balancer, retries,
// back-off or backup poller: they would cost wake-ups, read the environment, and delay the return of a restarted
// server.
class Connection {
 public:
  struct Options {
    std::string authority;
    std::string user_agent;
    int largest_reply = 0;
  };
  struct Ending {
    grpc::Status status;
    std::string reply{};
  };

  static Result<std::shared_ptr<Connection>> Over(UvLoop& loop, StreamPtr stream, const Options& options);
  Connection(UvLoop& loop, StreamPtr stream) : loop_(loop), socket_(std::move(stream)) {}

  // The connection must outlive these tasks. `timeout` is only told to the server: the caller keeps the time.
  Task<Ending> Call(std::string_view method, std::string request, Duration timeout);
  // Gives no status if `take` refuses a reply, which cancels the call.
  Task<std::optional<grpc::Status>> Watch(std::string_view method, std::string request,
                                          std::function<bool(const std::string&)> take);

  bool IsBroken() const { return socket_.IsPeerGone(); }
  Task<> Broken() { return socket_.PeerGone(); }

 private:
  UvLoop& loop_;
  LentSocket socket_;
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace podloop::rpc
