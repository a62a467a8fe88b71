#pragma once

#include "base/net/stream.h"

namespace podloop::rpc {

// A connected socket whose I/O gRPC does. The loop keeps a descriptor of it, to see the peer go, and to end the
// connection at once: gRPC's own close waits for a peer that does not read.
class LentSocket {
 public:
  explicit LentSocket(StreamPtr stream) : stream_(std::move(stream)) {}
  LentSocket(const LentSocket&) = delete;
  LentSocket& operator=(const LentSocket&) = delete;
  ~LentSocket();

  // The descriptor for gRPC to own.
  Result<UniqueFd> Lend() const;
  bool IsPeerGone() const { return stream_->IsPeerGone(); }
  Task<> PeerGone() { return stream_->PeerGone(); }

 private:
  StreamPtr stream_;
};

}  // namespace podloop::rpc
