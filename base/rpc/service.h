#pragma once

#include <map>

#include "base/loop/task.h"
#include "base/rpc/answer.h"
#include "base/rpc/method.h"

namespace podloop::rpc {

// The methods that a server answers. A handler's task runs on the loop, and is destroyed if its caller goes away or its
// deadline passes. The handler and the request outlive the task.
class Service {
 public:
  template <class Request, class Reply>
  using Handler = std::function<Task<Answer<Reply>>(const Request&)>;
  // It must not use the sink after its task has ended.
  template <class Request, class Reply>
  using StreamHandler = std::function<Task<Answer<void>>(const Request&, Sink<Reply>)>;

  template <class Request, class Reply>
  void Add(Method<Request, Reply> method, std::type_identity_t<Handler<Request, Reply>> handler) {
    Add(StreamingMethod<Request, Reply>{method.path}, std::bind_front(ReplyOnce<Request, Reply>, std::move(handler)));
  }

  template <class Request, class Reply>
  void Add(StreamingMethod<Request, Reply> method, std::type_identity_t<StreamHandler<Request, Reply>> handler) {
    handlers_[method.path] = std::bind_front(Decode<Request, Reply>, std::move(handler));
  }

  // kUnimplemented for a method that was not added, and kInvalid for a request that cannot be decoded.
  Task<Answer<void>> Dispatch(std::string method, std::string request, Sink<std::string> send) const;

 private:
  template <class Request, class Reply>
  static Task<Answer<void>> ReplyOnce(const Handler<Request, Reply>& handler, const Request& request,
                                      Sink<Reply> send) {
    const Answer<Reply> reply = co_await handler(request);
    if (!reply) co_return reply.failure();
    send(*reply);
    co_return Status();
  }

  template <class Request, class Reply>
  static Task<Answer<void>> Decode(const StreamHandler<Request, Reply>& handler, const std::string& bytes,
                                   Sink<std::string> send) {
    Request request;
    if (!request.ParseFromString(bytes)) co_return Error{"the request cannot be decoded", Code::kInvalid};
    co_return co_await handler(request, [&send](const Reply& reply) { send(reply.SerializeAsString()); });
  }

  std::map<std::string_view, StreamHandler<std::string, std::string>> handlers_;
};

}  // namespace podloop::rpc
