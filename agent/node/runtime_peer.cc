#include "agent/node/runtime_peer.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <cstring>

#include "agent/node/same_file.h"
#include "base/files.h"
#include "base/mount_sharing.h"

namespace podloop {

RuntimePeer PeerOf(int socket) {
  ucred credentials{};
  socklen_t size = sizeof credentials;
  getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &size);
  sockaddr_un address{};
  size = sizeof address;
  getpeername(socket, reinterpret_cast<sockaddr*>(&address), &size);
  return {credentials.pid, std::string(address.sun_path, strnlen(address.sun_path, sizeof address.sun_path))};
}

RuntimePeer ResolvePeer(RuntimePeer told, const std::string& dialled) {
  told.socket_path = ResolvedPath(IsSameFile(told.socket_path, dialled) ? told.socket_path : dialled);
  return told;
}

std::optional<RuntimePeer> DialRuntime(const std::string& socket_path) {
  const UniqueFd line(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  socket_path.copy(address.sun_path, sizeof address.sun_path - 1);
  if (!line || connect(line.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) return std::nullopt;
  return ResolvePeer(PeerOf(line.get()), socket_path);
}

}  // namespace podloop
