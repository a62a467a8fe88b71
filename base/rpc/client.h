#pragma once

// gRPC calls on bytes, as tasks of the loop. Cancelling a task cancels its call. A method is "/package.Service/Name".

#include <functional>
#include <memory>
#include <string>

#include "base/result.h"
#include "base/task.h"
#include "base/uv_loop.h"

namespace podloop::rpc {

class Connection;

// The client of a server on a unix socket. A call that finds no connection makes one, so there is no back-off to wait
// out after the server restarts. Calls have no deadline of their own; an error carries the server's message.
class Client {
 public:
  Client(UvLoop& loop, std::string socket_path) : loop_(loop), socket_path_(std::move(socket_path)) {}

  Task<Result<std::string>> Call(std::string method, std::string request);
  // Calls back with each message until the server ends the stream.
  Task<Status> Stream(std::string method, std::string request, std::function<void(std::string)> on_message);

 private:
  Task<Result<std::shared_ptr<Connection>>> Connect();

  UvLoop& loop_;
  std::string socket_path_;
  std::shared_ptr<Connection> connection_;
};

struct TcpTarget {
  std::string ip;  // An IPv4 or IPv6 literal, without brackets.
  int port = 0;
  std::string user_agent;
};

// One call on a plain-text connection of its own, which leaves nothing in TIME_WAIT. The reply may be up to 64 KiB.
//   kUnavailable    no connection was made: refused, unreachable or not within `timeout`
//   kTimeout        connected, but no reply within `timeout`
//   kUnimplemented  the server lacks the method
//   kExhausted      this process is out of descriptors, memory or ports
//   kFailed         anything else; a status reads "rpc error: code = NotFound desc = unknown service"
Task<Result<std::string>> CallOnce(UvLoop& loop, TcpTarget target, std::string method, std::string request,
                                   Duration timeout);

}  // namespace podloop::rpc
