#include "base/rpc/connection.h"

#include <grpcpp/create_channel_posix.h>
#include <grpcpp/generic/generic_stub.h>

#include <algorithm>

#include "base/rpc/library.h"

namespace podloop::rpc {
namespace {

constexpr int kLargestHeaders = 256 << 10;  // An error's message travels in one.
constexpr int kStreamWindow = 1 << 20;

// What gRPC writes to during one call.
struct ClientCall {
  ClientCall(UvLoop& loop, std::shared_ptr<grpc::Channel> channel)
      : changed(loop), step(loop, changed), stub(std::move(channel)) {}

  Condition changed;
  Completion step;
  bool finished = false;
  grpc::GenericStub stub;
  grpc::ClientContext context;
  // These live in the context's memory, so they come after it.
  std::unique_ptr<grpc::GenericClientAsyncResponseReader> unary;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream;
  grpc::ByteBuffer reply;
  grpc::Status status;
};

struct CancelUnlessFinished {
  void operator()(ClientCall* call) const {
    if (!call->finished) call->context.TryCancel();
  }
};
using CancelGuard = std::unique_ptr<ClientCall, CancelUnlessFinished>;

grpc::ChannelArguments ArgumentsFor(const Connection::Options& options) {
  grpc::ChannelArguments arguments;
  arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, options.authority);
  arguments.SetUserAgentPrefix(options.user_agent);
  arguments.SetMaxReceiveMessageSize(options.largest_reply);
  arguments.SetInt(GRPC_ARG_MAX_METADATA_SIZE, kLargestHeaders);
  // A small compressed reply could swell past any limit.
  arguments.SetInt(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0);
  // Each of these would cost every call memory and time.
  arguments.SetInt(GRPC_ARG_ENABLE_PER_MESSAGE_COMPRESSION, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  // The loop has a timer for each deadline. A second one would wake gRPC's timer thread.
  arguments.SetInt(GRPC_ARG_ENABLE_DEADLINE_CHECKS, 0);
  // A fixed window needs no pings to measure the link.
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  arguments.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, std::min(options.largest_reply, kStreamWindow));
  return arguments;
}

gpr_timespec MonotonicDeadline(Duration timeout) {
  return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC), gpr_time_from_nanos(timeout.count(), GPR_TIMESPAN));
}

}  // namespace

Result<std::shared_ptr<Connection>> Connection::Over(UvLoop& loop, StreamPtr stream, const Options& options) {
  StartLibrary();
  auto connection = std::make_shared<Connection>(loop, std::move(stream));
  Result<UniqueFd> lent = connection->socket_.Lend();
  if (!lent) return lent.error();
  connection->channel_ =
      grpc::CreateCustomInsecureChannelFromFd(options.authority, lent->Release(), ArgumentsFor(options));
  return connection;
}

Task<Connection::Ending> Connection::Call(std::string_view method, std::string request, Duration timeout) {
  const auto call = std::make_shared<ClientCall>(loop_, channel_);
  const CancelGuard guard(call.get());
  call->context.set_deadline(MonotonicDeadline(timeout));
  // A slow server may hold many calls for long, so the request is not kept.
  call->unary = call->stub.PrepareUnaryCall(&call->context, std::string(method), ToBuffer(std::exchange(request, {})),
                                            &ClientQueue());
  call->unary->StartCall();
  call->unary->Finish(&call->reply, &call->status, call->step.Tag(call));
  co_await call->step.Wait();
  call->finished = true;
  // No message must not pass for an empty one, which would read as an empty list.
  if (call->status.ok() && !call->reply.Valid()) co_return Ending{{grpc::INTERNAL, "the server sent no reply message"}};
  co_return Ending{call->status, TakeBytes(call->reply)};
}

Task<std::optional<grpc::Status>> Connection::Watch(std::string_view method, std::string request,
                                                    std::function<bool(const std::string&)> take) {
  const auto call = std::make_shared<ClientCall>(loop_, channel_);
  const CancelGuard guard(call.get());
  call->stream = call->stub.PrepareCall(&call->context, std::string(method), &ClientQueue());
  call->stream->StartCall(call->step.Tag(call));
  if (co_await call->step.Wait()) {
    call->stream->WriteLast(ToBuffer(request), {}, call->step.Tag(call));
    co_await call->step.Wait();
  }
  while (true) {
    call->stream->Read(&call->reply, call->step.Tag(call));
    if (!co_await call->step.Wait()) break;
    if (!take(TakeBytes(call->reply))) co_return std::nullopt;
  }
  call->stream->Finish(&call->status, call->step.Tag(call));
  co_await call->step.Wait();
  call->finished = true;
  co_return call->status;
}

}  // namespace podloop::rpc
