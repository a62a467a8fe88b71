#pragma once

#include <grpcpp/generic/async_generic_service.h>

#include <deque>
#include <memory>
#include <optional>

#include "base/rpc/library.h"
#include "base/rpc/service.h"

namespace podloop::rpc {

// One call at a server, from the wait for it to its status. The caller of its tasks keeps it alive.
class ServerCall : public std::enable_shared_from_this<ServerCall> {
 public:
  explicit ServerCall(UvLoop& loop) : changed_(loop), step_(loop, changed_), over_(loop, changed_) {}

  // False if the server is shut down first.
  Task<bool> Arrive(grpc::AsyncGenericService& source, grpc::ServerCompletionQueue& queue);
  Task<> Serve(const Service& service);
  // For a call that may never have arrived, once the queue is drained: gRPC does not report the end of such a one.
  void Abandon() { over_.Abandon(); }

 private:
  Task<> RunHandler(const Service& service);
  void Enqueue(const std::string& reply);

  Condition changed_;
  Completion step_;
  Completion over_;
  grpc::GenericServerContext context_;
  grpc::GenericServerAsyncReaderWriter stream_{&context_};
  grpc::ByteBuffer request_;
  std::deque<std::string> unsent_;
  size_t unsent_bytes_ = 0;
  std::optional<Answer<void>> outcome_;
};

}  // namespace podloop::rpc
