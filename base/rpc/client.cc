#include "base/rpc/client.h"

#include <fmt/core.h>

#include "base/net/socket.h"
#include "base/net/url.h"
#include "base/rpc/connection.h"

namespace podloop::rpc {
namespace {

constexpr size_t kLargestLocalReply = 16 << 20;
constexpr size_t kLargestTcpReply = 64 << 10;

// A missing socket file must not read as a missing container.
Error CannotConnect(Error error) {
  if (error.code != Code::kExhausted) error.code = Code::kUnavailable;
  return error;
}

// No message must not pass for an empty one, which would read as an empty list.
Result<std::string> OnlyMessage(std::optional<std::string> message) {
  if (!message) return Error{"the server sent no reply message"};
  return std::move(*message);
}

struct CloseWithoutTimeWait {
  void operator()(Connection* connection) const { connection->stream().SkipTimeWait(); }
};

}  // namespace

Task<Result<std::shared_ptr<Connection>>> Client::Connect() {
  if (connection_ && connection_->TakesCalls()) co_return connection_;
  connection_.reset();
  Result<StreamPtr> stream = co_await ConnectUnix(loop_, socket_path_);
  if (!stream) {
    // Goes through the loop as any reply does, so that a caller that retries at once cannot hold it.
    co_await Sleep(loop_, 0s);
    co_return CannotConnect({"connect to " + stream.error().message, stream.error().code});
  }
  const Connection::Options options{"localhost", "podloop", kLargestLocalReply};
  connection_ = std::make_shared<Connection>(loop_, std::move(*stream), options);
  co_return connection_;
}

Task<Result<std::string>> Client::Call(std::string method, std::string request) {
  std::optional<std::string> reply;
  const Status ended =
      co_await Stream(std::move(method), std::move(request), [&](std::string message) { reply = std::move(message); });
  co_return ended ? OnlyMessage(std::move(reply)) : ended.error();
}

Task<Status> Client::Stream(std::string method, std::string request, std::function<void(std::string)> on_message) {
  const auto connection = co_await Connect();
  if (!connection) co_return connection.error();
  CallStatus status = co_await (*connection)->Call(std::move(method), std::move(request), std::move(on_message));
  if (status.ok()) co_return {};
  if (status.code == StatusCode::kUnavailable && (*connection)->is_broken()) {
    status.message = fmt::format("the connection to {} was lost: {}", socket_path_, status.message);
  }
  co_return Error{std::move(status.message), ToCode(status.code)};
}

Task<Result<std::string>> CallOnce(UvLoop& loop, TcpTarget target, std::string method, std::string request,
                                   Duration timeout) {
  const TimePoint deadline = loop.Now() + timeout;
  const std::string place = JoinHostPort(target.ip, target.port);
  auto stream = co_await WithTimeout(loop, timeout, ConnectTcp(loop, target.ip, target.port));
  if (!stream) co_return CannotConnect({"dial tcp " + place + ": i/o timeout"});
  if (!*stream) co_return CannotConnect(stream->error());

  Connection connection(loop, std::move(**stream), {place, target.user_agent, kLargestTcpReply});
  const std::unique_ptr<Connection, CloseWithoutTimeWait> closer(&connection);
  std::optional<std::string> reply;
  const auto keep = [&](std::string message) { reply = std::move(message); };
  const auto status =
      co_await WithTimeout(loop, deadline - loop.Now(), connection.Call(std::move(method), std::move(request), keep));
  if (!status) co_return Error{"no reply within " + FormatDuration(timeout), Code::kTimeout};
  if (status->ok()) co_return OnlyMessage(std::move(reply));
  co_return Error{fmt::format("rpc error: code = {} desc = {}", Name(status->code), status->message),
                  status->code == StatusCode::kUnimplemented ? Code::kUnimplemented : Code::kFailed};
}

}  // namespace podloop::rpc
