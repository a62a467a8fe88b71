#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/files.h"
#include "base/task.h"
#include "base/uv_loop.h"

namespace grpc {
class Channel;
}

namespace podloop::rpc {

// gRPC's status codes that have a Code of the same meaning. kExhausted has none: it is this process's own trouble.
struct SharedCode {
  int theirs;
  Code ours;
};
inline constexpr SharedCode kSharedCodes[] = {
    {3, Code::kInvalid}, {4, Code::kTimeout},        {5, Code::kNotFound},    {6, Code::kAlreadyExists},
    {7, Code::kDenied},  {12, Code::kUnimplemented}, {14, Code::kUnavailable}};

struct Reply {
  int status = 0;  // gRPC's code.
  std::string message;
  std::string body;
  bool ok() const { return status == 0; }
};

// gRPC over one socket that the caller has opened. That leaves out gRPC's resolvers, proxies, balancers and
// reconnection timers: they cost memory and wake-ups, and would delay the return of a restarted server.
class Connection {
 public:
  struct Options {
    std::string authority;
    std::string user_agent;
    int largest_reply = 0;
  };
  // The socket is non-blocking, and may still be connecting.
  static Result<std::shared_ptr<Connection>> Over(UvLoop& loop, UniqueFd socket, const Options& options);
  Connection(UvLoop& loop, UniqueFd socket, std::shared_ptr<grpc::Channel> channel)
      : loop_(loop), socket_(std::move(socket)), channel_(std::move(channel)) {}

  // The connection must outlive these tasks. They set no gRPC deadline, since trim_grpc.cc stops gRPC's timers.
  Task<Reply> Call(std::string method, std::string request);
  Task<Reply> Stream(std::string method, std::string request, std::function<void(std::string)> on_message);

  bool IsBroken() const;
  int socket() const { return socket_.get(); }

 private:
  UvLoop& loop_;
  UniqueFd socket_;  // gRPC owns a duplicate.
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace podloop::rpc
