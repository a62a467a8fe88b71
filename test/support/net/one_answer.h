#pragma once

#include "test/support/net/scripted_server.h"

namespace podloop {

// Gives its first caller one answer, whatever the request. HttpServer would refuse a request that is meant for a proxy.
class OneAnswer {
 public:
  OneAnswer(UvLoop& loop, std::string answer) : socket_(loop, std::move(listener_.fd)) {
    tasks_.Spawn(Serve(loop, std::move(answer)));
  }

  Url url() const { return {.host = "127.0.0.1", .port = listener_.port}; }
  const std::string& heard() const { return heard_; }

 private:
  Task<> Serve(UvLoop& loop, std::string answer) {
    UniqueFd accepted;
    while (!accepted) {
      std::ignore = co_await socket_.Await(Stream::Step::Need::kReadable);
      accepted = UniqueFd(accept4(socket_.fd(), nullptr, nullptr, SOCK_NONBLOCK));
    }
    Stream caller(loop, std::move(accepted));
    while (!heard_.ends_with("\r\n\r\n")) {
      const Result<size_t> count = co_await caller.Read(heard_);
      if (!count || *count == 0) co_return;
    }
    std::ignore = co_await caller.Write(answer);
  }

  Listener listener_ = Loopback();
  Stream socket_;
  std::string heard_;
  TaskGroup tasks_;
};

}  // namespace podloop
