#include "base/net/socket.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <map>

#include "base/net/url.h"
#include "base/text.h"

namespace podloop {
namespace {

// How long one of a name's addresses may hold up the next.
constexpr Duration kAddressPatience = 2s;

struct SocketAddress {
  union {
    sockaddr any;
    sockaddr_in v4;
    sockaddr_in6 v6;
    sockaddr_un local{};
  };
  socklen_t size = sizeof(sockaddr_un);
};

std::optional<SocketAddress> IpAddress(const std::string& text, int port) {
  SocketAddress address;
  if (in_addr v4{}; inet_pton(AF_INET, text.c_str(), &v4) == 1) {
    address.v4 = {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = v4};
    address.size = sizeof address.v4;
  } else if (in6_addr v6{}; inet_pton(AF_INET6, text.c_str(), &v6) == 1) {
    address.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = v6};
    address.size = sizeof address.v6;
  } else {
    return std::nullopt;
  }
  return address;
}

Result<SocketAddress> UnixAddress(const std::string& path) {
  SocketAddress address;
  address.local.sun_family = AF_UNIX;
  if (path.size() >= sizeof address.local.sun_path) return SystemError(path, ENAMETOOLONG);
  path.copy(address.local.sun_path, path.size());
  return address;
}

std::string NumericHost(const sockaddr* address, socklen_t size) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (getnameinfo(address, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) != 0) return "";
  const std::string_view host = text.data();
  constexpr std::string_view kMapped = "::ffff:";
  return std::string(host.starts_with(kMapped) && host.find('.') != std::string::npos ? host.substr(kMapped.size())
                                                                                      : host);
}

UniqueFd NewSocket(const SocketAddress& address) {
  return UniqueFd(socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

void SetOption(int fd, int level, int name, int value) { setsockopt(fd, level, name, &value, sizeof value); }

Task<Result<StreamPtr>> Dial(UvLoop& loop, SocketAddress address) {
  UniqueFd fd = NewSocket(address);
  if (!fd) co_return SystemError("socket", errno);
  auto stream = std::make_unique<Stream>(loop, std::move(fd));
  // Asking again tells how it went. A peer on this machine has answered by then, which saves a turn of the loop.
  while (connect(stream->fd(), &address.any, address.size) != 0 && errno != EISCONN) {
    if (errno == EINPROGRESS) continue;
    if (errno != EALREADY) co_return SystemError("connect", errno);
    const Status waited = co_await stream->Await(Stream::Step::Need::kWritable);
    if (!waited) co_return waited.error();
  }
  co_return std::move(stream);
}

using Addresses = Result<std::vector<std::string>>;

Addresses LookUpNow(const std::string& name) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  errno = 0;
  if (const int error = getaddrinfo(name.c_str(), nullptr, &hints, &found); error != 0) {
    // Out of descriptors, glibc says that the name is unknown.
    if (Error own = SystemError("lookup " + name, errno); own.code == Code::kExhausted) return own;
    return Error{"lookup " + name + ": " + gai_strerror(error), Code::kUnavailable};
  }
  std::vector<std::string> addresses;
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    addresses.push_back(NumericHost(entry->ai_addr, entry->ai_addrlen));
  }
  freeaddrinfo(found);
  return addresses;
}

// A look-up cannot be cancelled, so callers share the one under way: a dead name server takes one thread a name.
Task<Addresses> LookUp(UvLoop& loop, std::string name) {
  struct Pending {
    explicit Pending(Loop& owner) : ended(owner) {}
    Condition ended;
    Addresses addresses = Error{};
  };
  thread_local std::map<std::pair<const void*, std::string>, std::weak_ptr<Pending>> under_way;
  const std::pair<const void*, std::string> key(loop.inbox().get(), name);
  std::shared_ptr<Pending> pending = under_way[key].lock();
  if (!pending) {
    under_way[key] = pending = std::make_shared<Pending>(loop);
    loop.RunBlocking(
        Lane::kDisk, [pending, name] { pending->addresses = LookUpNow(name); },
        [pending, key] {
          under_way.erase(key);
          pending->ended.Notify();
        });
  }
  co_await pending->ended.Wait();
  co_return pending->addresses;
}

Task<Result<StreamPtr>> DialName(UvLoop& loop, std::string name, int port) {
  const Addresses addresses = co_await LookUp(loop, std::move(name));
  if (!addresses) co_return addresses.error();
  std::optional<Error> failure;
  for (const std::string& text : *addresses) {
    const std::optional<SocketAddress> address = IpAddress(text, port);
    if (!address) continue;
    const Duration patience = &text == &addresses->back() ? 1h : kAddressPatience;
    auto stream = co_await WithTimeout(loop, patience, Dial(loop, *address));
    if (stream && *stream) co_return std::move(*stream);
    // A family that this machine lacks must not hide what the other one said.
    if (!failure || failure->code == Code::kExhausted) {
      failure = stream ? stream->error() : SystemError("connect", ETIMEDOUT);
    }
  }
  co_return failure.value_or(Error{"no usable address", Code::kUnavailable});
}

Status BindAndListen(const UniqueFd& fd, const SocketAddress& address, const std::string& name) {
  if (!fd || bind(fd.get(), &address.any, address.size) != 0 || listen(fd.get(), SOMAXCONN) != 0) {
    return SystemError("listen on " + name, errno);
  }
  return {};
}

}  // namespace

Task<Result<StreamPtr>> ConnectTcp(UvLoop& loop, std::string host, int port) {
  const std::optional<SocketAddress> address = IpAddress(host, port);
  Task<Result<StreamPtr>> dial = address ? Dial(loop, *address) : DialName(loop, host, port);
  Result<StreamPtr> stream = co_await dial;
  if (stream) co_return std::move(stream);
  co_return Reworded(stream.error(), "dial tcp " + JoinHostPort(host, port) + ": " + Lower(stream.error().message));
}

Task<Result<StreamPtr>> ConnectUnix(UvLoop& loop, std::string path) {
  const Result<SocketAddress> address = UnixAddress(path);
  if (!address) co_return address.error();
  Result<StreamPtr> stream = co_await Dial(loop, *address);
  if (stream) co_return std::move(stream);
  co_return Error{path + ": " + stream.error().message, stream.error().code};
}

void EnableKeepAlive(int fd) {
  SetOption(fd, IPPROTO_TCP, TCP_NODELAY, 1);
  SetOption(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
  SetOption(fd, IPPROTO_TCP, TCP_KEEPIDLE, 30);
  SetOption(fd, IPPROTO_TCP, TCP_KEEPINTVL, 5);
  SetOption(fd, IPPROTO_TCP, TCP_KEEPCNT, 4);
}

Result<Listener> ListenTcp(const std::string& address, int port) {
  const bool everywhere = address == "0.0.0.0" || address == "::";
  std::optional<SocketAddress> where = IpAddress(everywhere ? "::" : address, port);
  if (!where) return Error{"cannot listen on \"" + address + "\": it is not an IP address", Code::kInvalid};
  UniqueFd fd = NewSocket(*where);
  if (!fd && everywhere) {
    where = IpAddress("0.0.0.0", port);
    fd = NewSocket(*where);
  }
  if (fd) {
    SetOption(fd.get(), SOL_SOCKET, SO_REUSEADDR, 1);
    SetOption(fd.get(), IPPROTO_IPV6, IPV6_V6ONLY, 0);
    EnableKeepAlive(fd.get());  // Accepted sockets inherit it.
  }
  if (const Status bound = BindAndListen(fd, *where, JoinHostPort(address, port)); !bound) return bound.error();
  getsockname(fd.get(), &where->any, &where->size);
  return Listener{std::move(fd), ntohs(where->any.sa_family == AF_INET ? where->v4.sin_port : where->v6.sin6_port)};
}

Result<Listener> ListenUnix(const std::string& path) {
  const Result<SocketAddress> address = UnixAddress(path);
  if (!address) return address.error();
  if (const Status made = MakeFolders(ParentOf(path), 0755); !made) return made.error();
  if (struct stat found{}; lstat(path.c_str(), &found) == 0 && S_ISSOCK(found.st_mode)) {
    const UniqueFd caller = NewSocket(*address);
    if (connect(caller.get(), &address->any, address->size) != 0 && errno == ECONNREFUSED) unlink(path.c_str());
  }
  UniqueFd fd = NewSocket(*address);
  // The file takes the socket's mode, so it is never open to others, not even for a moment.
  if (fd && fchmod(fd.get(), 0600) != 0) return SystemError("chmod " + path, errno);
  if (const Status bound = BindAndListen(fd, *address, path); !bound) return bound.error();
  return Listener{std::move(fd)};
}

bool IsIpAddress(const std::string& text) { return IpAddress(text, 0).has_value(); }

bool IsLoopbackAddress(const std::string& text) {
  const std::optional<SocketAddress> address = IpAddress(text, 0);
  if (!address) return false;
  if (address->any.sa_family == AF_INET) return ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
  return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
}

Duration SinceLastArrival(const Stream& stream) {
  tcp_info info{};
  socklen_t size = sizeof info;
  getsockopt(stream.fd(), IPPROTO_TCP, TCP_INFO, &info, &size);
  return std::chrono::milliseconds(info.tcpi_last_data_recv);
}

std::string PeerAddress(const Stream& stream) {
  SocketAddress address;
  if (getpeername(stream.fd(), &address.any, &address.size) != 0 || address.any.sa_family == AF_UNIX) return "";
  return NumericHost(&address.any, address.size);
}

}  // namespace podloop
