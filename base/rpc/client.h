#pragma once

// gRPC calls as tasks of the loop. Destroying a task cancels its call. answer.h says what an error's code proves.

#include <functional>
#include <memory>
#include <string>

#include "base/loop/uv_loop.h"
#include "base/rpc/decode.h"

namespace podloop::rpc {

class Connection;

// Looks at the socket of each new connection before any call uses it. An error fails the calls as kUnavailable.
using ServerCheck = std::function<Task<Status>(int socket)>;

// The client of a server on a unix socket. A call that finds no connection makes one, so there is no back-off to wait
// out after the server restarts. It must outlive its tasks. A reply may be up to 16 MiB.
class Client {
 public:
  // `server` names it in errors, as in "the runtime did not answer".
  Client(UvLoop& loop, std::string socket_path, std::string server, ServerCheck check = {});

  // `timeout` runs from the start of the task, and the server is told of it. An error carries the server's message.
  template <class Request, class Reply>
  Task<Answer<Reply>> Call(Method<Request, Reply> method, const Request& request, Duration timeout) {
    return DecodeReply<Reply>(method.path, CallWithin(method.path, request.SerializeAsString(), timeout));
  }

  // Calls back with each reply until the server ends the stream, however long that takes. A reply that cannot be
  // decoded ends it too.
  template <class Request, class Reply>
  Task<Answer<void>> Watch(StreamingMethod<Request, Reply> method, const Request& request,
                           std::type_identity_t<Sink<Reply>> on_reply) {
    return WatchBytes(method.path, request.SerializeAsString(),
                      [on_reply = std::move(on_reply)](const std::string& bytes) {
                        Reply reply;
                        if (!reply.ParseFromString(bytes)) return false;
                        on_reply(reply);
                        return true;
                      });
  }

  // Connects, calls back, and ends when the server has closed that connection. Fails if there is none to be had.
  Task<Status> StayConnected(std::function<void()> on_connected);

 private:
  Task<Result<std::shared_ptr<Connection>>> Connect();
  Task<Answer<std::string>> CallWithin(std::string_view method, std::string request, Duration timeout);
  Task<Answer<std::string>> CallBytes(std::string_view method, std::string request, Duration timeout);
  Task<Answer<void>> WatchBytes(std::string_view method, std::string request,
                                std::function<bool(const std::string&)> take);
  Failure Explain(const Connection& connection, const grpc::Status& status);

  UvLoop& loop_;
  std::string socket_path_;
  std::string server_;
  ServerCheck check_;
  std::shared_ptr<Connection> connection_;
};

}  // namespace podloop::rpc
