#pragma once

#include <string>

#include "base/net/stream.h"

namespace podloop {

// `host` is an address, or a name that is looked up off the loop. The agent's own trouble is Code::kExhausted.
Task<Result<StreamPtr>> ConnectTcp(UvLoop& loop, std::string host, int port);
// kNotFound if there is no such socket, kDenied without the right to it, kUnavailable if nobody listens.
Task<Result<StreamPtr>> ConnectUnix(UvLoop& loop, std::string path);

// For a connection that is used for long: small writes go out at once, and a dead peer is noticed within a minute.
void EnableKeepAlive(int fd);

// A listening socket.
struct Listener {
  UniqueFd fd;
  int port = 0;
};
// `address` is an IP address; 0.0.0.0 and :: both take either family. Port 0 picks a free one.
Result<Listener> ListenTcp(const std::string& address, int port);
// Only this user can connect. Makes the folder, and replaces a socket that nobody listens on.
Result<Listener> ListenUnix(const std::string& path);

bool IsIpAddress(const std::string& text);
bool IsLoopbackAddress(const std::string& text);
// How long ago the last bytes arrived, to within a kernel tick.
Duration SinceLastArrival(const Stream& stream);
// Empty for a unix socket.
std::string PeerAddress(const Stream& stream);

}  // namespace podloop
