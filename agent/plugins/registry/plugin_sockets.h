#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace podloop {

// Tells a socket from another that had its path. An inode's number alone is soon used again.
struct SocketIdentity {
  uint64_t device = 0;
  uint64_t inode = 0;
  int64_t made_at_ns = 0;
  bool operator==(const SocketIdentity&) const = default;
};

using PluginSockets = std::map<std::string, SocketIdentity>;  // By path.

}  // namespace podloop
