#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "base/net/stream.h"
#include "base/rpc/status.h"

struct nghttp2_session;

namespace podloop::rpc {

// The client's end of gRPC on one connected socket. nghttp2 speaks HTTP/2, and the loop does its I/O.
class Connection {
 public:
  struct Options {
    std::string authority;
    std::string user_agent;
    size_t largest_message = 0;
  };
  using OnMessage = std::function<void(std::string)>;

  Connection(Loop& loop, StreamPtr stream, Options options);

  // Sends one message and calls back with each of the reply. It has no deadline; cancelling the task tells the server.
  // The connection must outlive the task.
  Task<CallStatus> Call(std::string method, std::string request, OnMessage on_message);

  // False once the server has gone, or has said that it is about to.
  bool TakesCalls() const;
  bool is_broken() const { return broken_; }
  Stream& stream() { return *stream_; }

 private:
  struct OpenCall;
  struct Callbacks;
  struct DeleteSession {
    void operator()(nghttp2_session* session) const;
  };

  bool Submit(const std::string& method, OpenCall& call);
  void Withdraw(OpenCall& call);
  Task<> ReadForever();
  Task<> WriteForever();
  void Break(const std::string& why);

  Loop& loop_;
  StreamPtr stream_;
  Options options_;
  std::map<int32_t, OpenCall*> calls_;  // By HTTP/2 stream.
  std::unique_ptr<nghttp2_session, DeleteSession> session_;
  bool broken_ = false;
  Condition has_output_;
  TaskGroup tasks_;
};

}  // namespace podloop::rpc
