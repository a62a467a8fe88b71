// gRPC checks a message's size only once it holds all of it, which may be gigabytes. So it is given one end of a socket
// pair, and the loop passes on no more of a stranger's bytes than a reply can need.

#include "base/rpc/call_once.h"

#include <fmt/core.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "base/rpc/connection.h"

namespace podloop::rpc {
namespace {

constexpr int kLargestStrangeReply = 64 << 10;
constexpr size_t kMostRelayedBytes = size_t{2} * kLargestStrangeReply;

// Until `from` ends or has sent too much.
Task<> Relay(Stream& from, Stream& to, size_t& relayed) {
  for (std::string bytes;; bytes.clear()) {
    const Result<size_t> count = co_await from.Read(bytes);
    if (!count || *count == 0) break;
    relayed += *count;
    if (relayed > kMostRelayedBytes) break;
    if (const Status written = co_await to.Write(bytes); !written) break;
  }
  shutdown(to.fd(), SHUT_WR);
}

struct CloseWithoutTimeWait {
  void operator()(Stream* stream) const {
    // At once: if the peer answers our FIN before the close, the socket is left in TIME_WAIT after all.
    stream->SkipTimeWait();
    delete stream;
  }
};

}  // namespace

Task<Answer<std::string>> CallBytesOnce(UvLoop& loop, UntrustedServer server, std::string_view method,
                                        std::string request, Duration timeout) {
  const std::unique_ptr<Stream, CloseWithoutTimeWait> stranger(server.stream.release());
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    co_return SystemError("make a socket pair", errno);
  }
  Stream library(loop, UniqueFd(ends[0]));
  const auto connection = Connection::Over(loop, std::make_unique<Stream>(loop, UniqueFd(ends[1])),
                                           {server.authority, server.user_agent, kLargestStrangeReply});
  if (!connection) co_return connection.error();

  size_t sent = 0;
  size_t received = 0;
  TaskGroup relays;
  relays.Spawn(Relay(library, *stranger, sent));
  relays.Spawn(Relay(*stranger, library, received));
  const TimePoint due = loop.Now() + timeout;
  auto ending = co_await WithTimeout(loop, timeout, (*connection)->Call(method, std::move(request), timeout));
  if (ending && ending->status.ok()) co_return std::move(ending->reply);
  if (received > kMostRelayedBytes) {
    co_return Error{fmt::format("the reply is larger than {} bytes", kLargestStrangeReply), Code::kUnavailable};
  }
  if (!ending || loop.Now() >= due) co_return Error{"no reply within " + FormatDuration(timeout), Code::kTimeout};
  Failure failure = ToFailure(ending->status);
  failure.error.message = Describe(failure);
  co_return failure;
}

}  // namespace podloop::rpc
