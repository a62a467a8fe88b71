// The only place where gRPC's thread meets the loop.

#include "base/rpc/connection.h"

#include <absl/synchronization/mutex.h>
#include <fcntl.h>
#include <grpc/support/log.h>
#include <grpcpp/create_channel_posix.h>
#include <grpcpp/generic/generic_stub.h>
#include <poll.h>
#include <pthread.h>

#include <atomic>
#include <cerrno>
#include <thread>

#include "base/async.h"
#include "base/log.h"
#include "base/rpc/grpc_helpers.h"
#include "base/text.h"

namespace podloop::rpc {
namespace {

constexpr int kLargestHeaders = 256 << 10;  // An error's message travels in one.
constexpr int kStreamWindow = 1 << 20;

// gRPC writes to this until its last operation completes, which can be after the task that made it is cancelled.
struct CallState {
  CallState(UvLoop& loop, std::shared_ptr<grpc::Channel> channel)
      : inbox(loop.inbox()), completed(loop), stub(std::move(channel)) {}

  std::shared_ptr<UvLoop::Inbox> inbox;
  Condition completed;
  bool ok = false;
  bool finished = false;
  grpc::GenericStub stub;
  grpc::ClientContext context;
  // These live in the context's memory, so they come after it.
  std::unique_ptr<grpc::GenericClientAsyncResponseReader> unary;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream;
  grpc::ByteBuffer message;
  grpc::Status status;
};
using CallPtr = std::shared_ptr<CallState>;

struct CancelUnlessFinished {
  void operator()(CallState* call) const {
    if (!call->finished) call->context.TryCancel();
  }
};
using CallGuard = std::unique_ptr<CallState, CancelUnlessFinished>;

// Orders the making of a tag before its use. So does gRPC, but out of ThreadSanitizer's sight.
std::atomic<uint64_t> tags_made;

// Each operation's tag keeps its call alive.
void* TagOf(const CallPtr& call) {
  auto* tag = new CallPtr(call);
  tags_made.fetch_add(1, std::memory_order_release);
  return tag;
}

void ForwardCompletions(grpc::CompletionQueue& queue) {
  pthread_setname_np(pthread_self(), "rpc");
  void* tag = nullptr;
  bool ok = false;
  while (AwaitCompletion(queue, tag, ok)) {
    tags_made.load(std::memory_order_acquire);
    const std::unique_ptr<CallPtr> held(static_cast<CallPtr*>(tag));
    const std::shared_ptr<UvLoop::Inbox> inbox = (*held)->inbox;
    inbox->Post([call = std::move(*held), ok] {
      call->ok = ok;
      call->completed.Notify();
    });
  }
}

// Starts gRPC on first use. The queue and its thread last as long as the process.
grpc::CompletionQueue& Queue() {
  static grpc::CompletionQueue* const queue = [] {
    gpr_set_log_function([](gpr_log_func_args* record) { log::Debug("gRPC: {}", record->message); });
    // Debian builds Abseil with its deadlock detector on, which walks a graph at every lock.
    absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
    auto* created = new grpc::CompletionQueue;
    std::thread(ForwardCompletions, std::ref(*created)).detach();
    return created;
  }();
  return *queue;
}

Reply Conclude(CallState& call) {
  call.finished = true;
  return {call.status.error_code(), ValidUtf8(call.status.error_message()), TakeBytes(call.message)};
}

}  // namespace

Result<std::shared_ptr<Connection>> Connection::Over(UvLoop& loop, UniqueFd socket, const Options& options) {
  Queue();
  UniqueFd duplicate(fcntl(socket.get(), F_DUPFD_CLOEXEC, 0));
  if (!duplicate) return SystemError("duplicate a socket", errno);
  grpc::ChannelArguments arguments;
  arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, options.authority);
  arguments.SetUserAgentPrefix(options.user_agent);
  arguments.SetMaxReceiveMessageSize(options.largest_reply);
  arguments.SetInt(GRPC_ARG_MAX_METADATA_SIZE, kLargestHeaders);
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  // A fixed window needs no pings to measure the link, and so no timers.
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  arguments.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, std::min(options.largest_reply, kStreamWindow));
  auto channel = grpc::CreateCustomInsecureChannelFromFd(options.authority, duplicate.Release(), arguments);
  return std::make_shared<Connection>(loop, std::move(socket), std::move(channel));
}

bool Connection::IsBroken() const {
  pollfd hang_up{.fd = socket_.get(), .events = POLLRDHUP};
  return poll(&hang_up, 1, 0) > 0;
}

Task<Reply> Connection::Call(std::string method, std::string request) {
  const auto call = std::make_shared<CallState>(loop_, channel_);
  const CallGuard guard(call.get());
  call->unary = call->stub.PrepareUnaryCall(&call->context, method, ToBuffer(std::exchange(request, {})), &Queue());
  call->unary->StartCall();
  call->unary->Finish(&call->message, &call->status, TagOf(call));
  co_await call->completed.Wait();
  co_return Conclude(*call);
}

Task<Reply> Connection::Stream(std::string method, std::string request, std::function<void(std::string)> on_message) {
  const auto call = std::make_shared<CallState>(loop_, channel_);
  const CallGuard guard(call.get());
  call->stream = call->stub.PrepareCall(&call->context, method, &Queue());
  call->stream->StartCall(TagOf(call));
  co_await call->completed.Wait();
  if (call->ok) {
    call->stream->WriteLast(ToBuffer(request), {}, TagOf(call));
    co_await call->completed.Wait();
  }
  do {
    call->stream->Read(&call->message, TagOf(call));
    co_await call->completed.Wait();
    if (call->ok) on_message(TakeBytes(call->message));
  } while (call->ok);
  call->stream->Finish(&call->status, TagOf(call));
  co_await call->completed.Wait();
  co_return Conclude(*call);
}

}  // namespace podloop::rpc
