#include "base/rpc/client.h"

#include <fmt/core.h>

#include "base/net/socket.h"
#include "base/rpc/connection.h"
#include "base/rpc/library.h"

namespace podloop::rpc {
namespace {

constexpr int kLargestLocalReply = 16 << 20;

}  // namespace

Client::Client(UvLoop& loop, std::string socket_path, std::string server, ServerCheck check)
    : loop_(loop), socket_path_(std::move(socket_path)), server_(std::move(server)), check_(std::move(check)) {
  // Now, while there are descriptors to spare: gRPC aborts if it finds none.
  StartLibrary();
}

Task<Result<std::shared_ptr<Connection>>> Client::Connect() {
  if (connection_ && !connection_->IsBroken()) co_return connection_;
  connection_.reset();
  Result<StreamPtr> stream = co_await ConnectUnix(loop_, socket_path_);
  if (stream && check_) {
    const Status accepted = co_await check_((*stream)->fd());
    if (!accepted) stream = Error{socket_path_ + ": " + accepted.error().message, Code::kUnavailable};
    // Another call may have connected meanwhile.
    if (accepted && connection_ && !connection_->IsBroken()) co_return connection_;
  }
  const auto made = stream ? Connection::Over(loop_, std::move(*stream), {"localhost", "podloop", kLargestLocalReply})
                           : Error{"connect to " + stream.error().message, stream.error().code};
  if (made) co_return connection_ = *made;
  // Goes through the loop as any reply does, so that a caller that retries at once cannot hold it.
  co_await Sleep(loop_, 0s);
  // A missing socket file must not read as a missing container.
  co_return Error{made.error().message, made.Is(Code::kExhausted) ? Code::kExhausted : Code::kUnavailable};
}

Task<Status> Client::StayConnected(std::function<void()> on_connected) {
  const auto connection = co_await Connect();
  if (!connection) co_return connection.error();
  on_connected();
  co_await (*connection)->Broken();
  co_return Status();
}

Task<Answer<std::string>> Client::CallWithin(std::string_view method, std::string request, Duration timeout) {
  const TimePoint due = loop_.Now() + timeout;
  auto reply = co_await WithTimeout(loop_, timeout, CallBytes(method, std::move(request), timeout));
  // A server that gives up at the deadline may word that as any error, and it is no refusal.
  if (reply && (*reply || loop_.Now() < due)) co_return std::move(*reply);
  const std::string_view name = method.substr(method.rfind('/') + 1);
  co_return Error{fmt::format("{} did not answer {} within {}", server_, name, FormatDuration(timeout)),
                  Code::kTimeout};
}

Task<Answer<std::string>> Client::CallBytes(std::string_view method, std::string request, Duration timeout) {
  const auto connection = co_await Connect();
  if (!connection) co_return connection.error();
  Connection::Ending ending = co_await (*connection)->Call(method, std::move(request), timeout);
  if (!ending.status.ok()) co_return Explain(**connection, ending.status);
  co_return std::move(ending.reply);
}

Task<Answer<void>> Client::WatchBytes(std::string_view method, std::string request,
                                      std::function<bool(const std::string&)> take) {
  const auto connection = co_await Connect();
  if (!connection) co_return connection.error();
  const std::optional<grpc::Status> status = co_await (*connection)->Watch(method, std::move(request), std::move(take));
  if (!status) co_return UndecodableReply(method);
  if (!status->ok()) co_return Explain(**connection, *status);
  co_return Status();
}

Failure Client::Explain(const Connection& connection, const grpc::Status& status) {
  Failure failure = ToFailure(status);
  // Unknown is also the library's status for any trouble of its own that it has no other for.
  const bool in_doubt = failure.error.code == Code::kUnavailable || failure.status == StatusCode::kUnknown;
  if (in_doubt && connection.IsBroken()) {
    failure.error = {fmt::format("the connection to {} was lost: {}", socket_path_, failure.error.message),
                     Code::kUnavailable};
  }
  // A server that is about to go keeps its connections open, but takes no new call on them.
  if (failure.status == StatusCode::kUnavailable && connection_.get() == &connection) connection_.reset();
  return failure;
}

}  // namespace podloop::rpc
