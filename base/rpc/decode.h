#pragma once

#include "base/loop/task.h"
#include "base/rpc/method.h"
#include "base/rpc/status.h"

namespace podloop::rpc {

template <class Reply>
Task<Answer<Reply>> DecodeReply(std::string_view method, Task<Answer<std::string>> call) {
  const Answer<std::string> bytes = co_await call;
  if (!bytes) co_return bytes.failure();
  Reply reply;
  if (!reply.ParseFromString(*bytes)) co_return UndecodableReply(method);
  co_return std::move(reply);
}

}  // namespace podloop::rpc
