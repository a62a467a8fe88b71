#include "base/rpc/client.h"

#include <fmt/core.h>
#include <linux/tcp.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/async.h"
#include "base/rpc/connection.h"

namespace podloop::rpc {
namespace {

constexpr int kLargestLocalReply = 16 << 20;
constexpr int kLargestTcpReply = 64 << 10;
constexpr int kTcpReceiveBuffer = 2048;
constexpr Duration kFloodCheckPeriod = 20ms;

// As Go's gRPC spells them.
std::string_view StatusName(int code) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"OK", "Canceled", "Unknown", "InvalidArgument", "DeadlineExceeded", "NotFound", "AlreadyExists",
       "PermissionDenied", "ResourceExhausted", "FailedPrecondition", "Aborted", "OutOfRange", "Unimplemented",
       "Internal", "Unavailable", "DataLoss", "Unauthenticated"});
  return code >= 0 && code < std::ssize(kNames) ? kNames[code] : "Unknown";
}

Code CodeOf(const Reply& reply) {
  const auto* same = std::ranges::find(kSharedCodes, reply.status, &SharedCode::theirs);
  return same == std::end(kSharedCodes) ? Code::kFailed : same->ours;
}

// A missing socket file must not read as a missing container.
Error CannotConnect(std::string_view place, int number) {
  Error error = SystemError(fmt::format("connect to {}", place), number);
  if (error.code != Code::kExhausted) error.code = Code::kUnavailable;
  return error;
}

// Goes through the loop as any reply does, so that a caller that retries at once cannot hold it.
Task<Error> Refusal(Loop& loop, Error error) {
  co_await Sleep(loop, 0s);
  co_return error;
}

Result<UniqueFd> StartConnecting(const sockaddr* address, socklen_t size, std::string_view place) {
  UniqueFd fd(socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!fd) return CannotConnect(place, errno);
  if (address->sa_family != AF_UNIX) {
    const int on = 1;
    setsockopt(fd.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
    setsockopt(fd.get(), SOL_SOCKET, SO_RCVBUF, &kTcpReceiveBuffer, sizeof(kTcpReceiveBuffer));
  }
  if (connect(fd.get(), address, size) != 0 && errno != EINPROGRESS) return CannotConnect(place, errno);
  return fd;
}

Result<UniqueFd> StartConnecting(const TcpTarget& target, std::string_view place) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(target.ip.c_str(), std::to_string(target.port).c_str(), &hints, &found) != 0) {
    return Error{fmt::format("connect to {}: not an IP address", place), Code::kUnavailable};
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> address(found, freeaddrinfo);
  auto fd = StartConnecting(address->ai_addr, address->ai_addrlen, place);
  if (!fd) return fd;
  // On this machine a refusal has arrived by now. gRPC would not pass the cause on.
  int refusal = 0;
  socklen_t size = sizeof(refusal);
  getsockopt(fd->get(), SOL_SOCKET, SO_ERROR, &refusal, &size);
  if (refusal != 0) return CannotConnect(place, refusal);
  return fd;
}

tcp_info TcpInfoOf(int fd) {
  tcp_info info{};
  socklen_t size = sizeof(info);
  getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size);
  return info;
}

// The handshake gives the first round-trip time, which the kernel still reports once the connection has ended.
bool WasEverConnected(int fd) { return TcpInfoOf(fd).tcpi_rtt > 0; }
bool IsFlooded(int fd) { return TcpInfoOf(fd).tcpi_bytes_received > uint64_t{2} * kLargestTcpReply; }

// gRPC checks a message's size only once it holds all of it, which may be gigabytes. So the kernel's count is
// watched, and the small receive buffer limits what can arrive between two looks.
Task<> UntilLateOrFlooded(Loop& loop, int fd, TimePoint deadline) {
  do {
    co_await Sleep(loop, std::min(kFloodCheckPeriod, deadline - loop.Now()));
  } while (loop.Now() < deadline && !IsFlooded(fd));
}

// Ends a TCP connection with a reset, before gRPC can start the orderly close that leads to TIME_WAIT.
struct ResetConnection {
  void operator()(Connection* connection) const {
    const sockaddr nobody{.sa_family = AF_UNSPEC};
    std::ignore = connect(connection->socket(), &nobody, sizeof(nobody));
  }
};

}  // namespace

Result<std::shared_ptr<Connection>> Client::Connect() {
  if (connection_ && !connection_->IsBroken()) return connection_;
  connection_.reset();
  sockaddr_un address{.sun_family = AF_UNIX};
  if (socket_path_.size() >= sizeof(address.sun_path)) return CannotConnect(socket_path_, ENAMETOOLONG);
  socket_path_.copy(address.sun_path, socket_path_.size());
  auto fd = StartConnecting(reinterpret_cast<const sockaddr*>(&address), sizeof(address), socket_path_);
  if (!fd) return fd.error();
  auto connection = Connection::Over(loop_, std::move(*fd), {"localhost", "podloop", kLargestLocalReply});
  if (connection) connection_ = *connection;
  return connection;
}

Error Client::Failure(const std::shared_ptr<Connection>& connection, const Reply& reply) {
  if (connection->IsBroken()) {
    return {fmt::format("the connection to {} was lost: {}", socket_path_, reply.message), Code::kUnavailable};
  }
  // The server may be about to go, and then refuses new calls on its old connections.
  if (CodeOf(reply) == Code::kUnavailable && connection_ == connection) connection_.reset();
  return {reply.message, CodeOf(reply)};
}

Task<Result<std::string>> Client::Call(std::string method, std::string request) {
  const auto connection = Connect();
  if (!connection) co_return co_await Refusal(loop_, connection.error());
  Reply reply = co_await (*connection)->Call(std::move(method), std::move(request));
  if (!reply.ok()) co_return Failure(*connection, reply);
  co_return std::move(reply.body);
}

Task<Status> Client::Stream(std::string method, std::string request, std::function<void(std::string)> on_message) {
  const auto connection = Connect();
  if (!connection) co_return co_await Refusal(loop_, connection.error());
  const Reply reply = co_await (*connection)->Stream(std::move(method), std::move(request), std::move(on_message));
  co_return reply.ok() ? Status() : Failure(*connection, reply);
}

Task<Result<std::string>> CallOnce(UvLoop& loop, TcpTarget target, std::string method, std::string request,
                                   Duration timeout) {
  const bool ipv6 = target.ip.find(':') != std::string::npos;
  const std::string place = fmt::format("{}:{}", ipv6 ? "[" + target.ip + "]" : target.ip, target.port);
  auto fd = StartConnecting(target, place);
  if (!fd) co_return fd.error();
  const auto connection = Connection::Over(loop, std::move(*fd), {place, target.user_agent, kLargestTcpReply});
  if (!connection) co_return connection.error();
  const std::unique_ptr<Connection, ResetConnection> reset(connection->get());
  const int socket = (*connection)->socket();

  auto reply = co_await Unless(loop, UntilLateOrFlooded(loop, socket, loop.Now() + timeout),
                               (*connection)->Call(std::move(method), std::move(request)));
  if (reply && reply->ok()) co_return std::move(reply->body);
  if (!WasEverConnected(socket)) {
    co_return Error{fmt::format("connect to {}: {}", place, reply ? "unreachable" : "no answer"), Code::kUnavailable};
  }
  if (IsFlooded(socket)) co_return Error{fmt::format("the reply is larger than {} bytes", kLargestTcpReply)};
  if (!reply) co_return Error{"no reply within " + FormatDuration(timeout), Code::kTimeout};
  co_return Error{fmt::format("rpc error: code = {} desc = {}", StatusName(reply->status), reply->message),
                  CodeOf(*reply) == Code::kUnimplemented ? Code::kUnimplemented : Code::kFailed};
}

}  // namespace podloop::rpc
