#include "base/rpc/lent_socket.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <cerrno>

namespace podloop::rpc {

LentSocket::~LentSocket() { shutdown(stream_->fd(), SHUT_RDWR); }

Result<UniqueFd> LentSocket::Lend() const {
  UniqueFd duplicate(fcntl(stream_->fd(), F_DUPFD_CLOEXEC, 0));
  if (!duplicate) return SystemError("duplicate a socket", errno);
  return duplicate;
}

}  // namespace podloop::rpc
