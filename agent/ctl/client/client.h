#pragma once

#include <functional>

#include "api/reason.h"
#include "base/json.h"
#include "base/loop/async.h"
#include "base/loop/uv_loop.h"
#include "base/net/http_client.h"

namespace podloop::ctl {

// Runs the loop until the task has ended.
template <class T>
T RunToEnd(UvLoop& loop, Task<T> task) {
  struct Driver {
    static Task<> Drive(UvLoop& loop, Task<T> task, std::optional<T>& result) {
      result.emplace(co_await task);
      // A task that ends without suspending does so before the loop runs.
      co_await Sleep(loop, 0s);
      loop.Stop();
    }
  };
  std::optional<T> result;
  TaskGroup group;
  group.Spawn(Driver::Drive(loop, std::move(task), result));
  loop.Run();
  return std::move(*result);
}

// Calls to the agent's socket, all but Open blocking. An Error's message is meant for the user as it is.
class Client {
 public:
  using Limit = std::optional<Duration>;
  using Receiver = std::function<void(std::string_view)>;
  static constexpr Duration kPatience = 30s;

  explicit Client(std::string socket) : socket_(std::move(socket)) {}

  Result<json::value> Call(HttpRequest request, Limit limit = kPatience);
  Result<json::value> Get(std::string target) { return Call({.target = std::move(target)}); }
  // Hands on the body as it comes.
  Status Stream(HttpRequest request, const Receiver& receive, Limit limit = std::nullopt);
  Status StreamJsonLines(std::string target, const std::function<void(const json::value&)>& receive,
                         Limit limit = std::nullopt);
  // An answer of 200 or 101 whose body is still to be read. A refusal has the code that its status stands for.
  Task<Result<HttpStream>> Open(HttpRequest request);

  UvLoop& loop() { return loop_; }
  // Hears what the agent has to say beside an answer.
  Receiver on_note;

 private:
  Task<Status> Exchange(HttpRequest request, const Receiver& receive);

  std::string socket_;
  UvLoop loop_;
};

}  // namespace podloop::ctl
