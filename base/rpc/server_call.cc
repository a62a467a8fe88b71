#include "base/rpc/server_call.h"

#include "base/rpc/status.h"

namespace podloop::rpc {
namespace {

constexpr size_t kMostUnsentBytes = 16 << 20;

size_t MemoryOf(const std::string& reply) { return sizeof(std::string) + reply.size(); }

}  // namespace

Task<bool> ServerCall::Arrive(grpc::AsyncGenericService& source, grpc::ServerCompletionQueue& queue) {
  context_.AsyncNotifyWhenDone(over_.Tag(shared_from_this()));
  source.RequestCall(&context_, &stream_, &queue, &queue, step_.Tag(shared_from_this()));
  return step_.Wait();
}

Task<> ServerCall::Serve(const Service& service) {
  stream_.Read(&request_, step_.Tag(shared_from_this()));
  TaskGroup handling;
  if (co_await step_.Wait()) {
    handling.Spawn(RunHandler(service));
  } else {
    outcome_ = Error{"the call has no request message", Code::kInvalid};
  }
  while (over_.pending()) {
    if (!unsent_.empty()) {
      stream_.Write(ToBuffer(unsent_.front()), step_.Tag(shared_from_this()));
      unsent_bytes_ -= MemoryOf(unsent_.front());
      unsent_.pop_front();
      if (!co_await step_.Wait()) co_return;
    } else if (outcome_) {
      stream_.Finish(ToGrpcStatus(*outcome_), step_.Tag(shared_from_this()));
      co_return;
    } else {
      co_await changed_.Wait();
    }
  }
}

Task<> ServerCall::RunHandler(const Service& service) {
  outcome_ =
      co_await service.Dispatch(context_.method(), TakeBytes(request_), std::bind_front(&ServerCall::Enqueue, this));
  changed_.Notify();
}

void ServerCall::Enqueue(const std::string& reply) {
  if (unsent_bytes_ > kMostUnsentBytes) {
    context_.TryCancel();
    return;
  }
  unsent_bytes_ += MemoryOf(reply);
  unsent_.push_back(reply);
  changed_.Notify();
}

}  // namespace podloop::rpc
