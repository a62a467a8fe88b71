#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace podloop {

// Who listens on the runtime's socket, as the kernel says.
struct RuntimePeer {
  pid_t pid = 0;            // 0 if it is outside this pid namespace.
  std::string socket_path;  // The one that it bound, whatever link or mount led there.
};

// `dialled` stands in if the path that was bound does not lead to the same socket from here. Blocks, as does the next.
RuntimePeer ResolvePeer(RuntimePeer told, const std::string& dialled);
// Nothing if nobody listens.
std::optional<RuntimePeer> DialRuntime(const std::string& socket_path);
// What the kernel tells of a connected socket, for ResolvePeer.
RuntimePeer PeerOf(int socket);

}  // namespace podloop
