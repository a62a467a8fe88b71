#include "agent/services/netlink.h"

#include <linux/netlink.h>
#include <sys/socket.h>

#include <cerrno>

namespace podloop::services::netlink {
namespace {

size_t Padded(size_t size) { return (size + 3) / 4 * 4; }

}  // namespace

std::string Attribute(uint16_t type, std::string_view value) {
  const nlattr header{.nla_len = static_cast<uint16_t>(sizeof(nlattr) + value.size()), .nla_type = type};
  std::string bytes(BytesOf(header));
  bytes += value;
  bytes.resize(Padded(bytes.size()));
  return bytes;
}

std::string_view Find(std::string_view attributes, uint16_t type) {
  while (true) {
    const auto header = Read<nlattr>(attributes);
    if (header.nla_len < sizeof header || header.nla_len > attributes.size()) return {};
    if ((header.nla_type & NLA_TYPE_MASK) == type)
      return attributes.substr(sizeof header, header.nla_len - sizeof header);
    attributes.remove_prefix(std::min(Padded(header.nla_len), attributes.size()));
  }
}

std::string TextOf(std::string_view value) { return std::string(value.substr(0, value.find('\0'))); }

Result<Socket> Socket::Open(int protocol) {
  UniqueFd fd(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, protocol));
  const timeval limit{.tv_sec = 2};
  if (!fd || setsockopt(fd.get(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) != 0) {
    return SystemError("open a netlink socket", errno);
  }
  return Socket(std::move(fd));
}

Status Socket::Dump(uint16_t type, std::string_view request, const std::function<void(std::string_view)>& take) {
  return Ask(type, NLM_F_DUMP, request, take);
}

Status Socket::Change(uint16_t type, std::string_view request) {
  return Ask(type, NLM_F_ACK, request, [](std::string_view) {});
}

Status Socket::Ask(uint16_t type, uint16_t flags, std::string_view request,
                   const std::function<void(std::string_view)>& take) {
  const nlmsghdr asking{.nlmsg_len = static_cast<uint32_t>(sizeof(nlmsghdr) + request.size()),
                        .nlmsg_type = type,
                        .nlmsg_flags = static_cast<uint16_t>(NLM_F_REQUEST | flags)};
  const std::string whole = std::string(BytesOf(asking)).append(request);
  if (send(fd_.get(), whole.data(), whole.size(), 0) < 0) return SystemError("ask the kernel", errno);
  std::string buffer(32 << 10, '\0');  // The most that the kernel sends at once.
  while (true) {
    const ssize_t size = recv(fd_.get(), buffer.data(), buffer.size(), 0);
    if (size < 0 && errno == EINTR) continue;
    if (size < 0) return SystemError("hear the kernel", errno);
    for (std::string_view rest(buffer.data(), size); !rest.empty();) {
      const auto header = Read<nlmsghdr>(rest);
      if (header.nlmsg_len < sizeof header || header.nlmsg_len > rest.size())
        return Error{"the kernel's answer is cut"};
      const std::string_view message = rest.substr(sizeof header, header.nlmsg_len - sizeof header);
      if (header.nlmsg_type == NLMSG_DONE || header.nlmsg_type == NLMSG_ERROR) {
        const int error = -Read<int>(message);
        return error > 0 ? SystemError("the kernel refuses", error) : Status();
      }
      take(message);
      rest.remove_prefix(std::min(Padded(header.nlmsg_len), rest.size()));
    }
  }
}

}  // namespace podloop::services::netlink
