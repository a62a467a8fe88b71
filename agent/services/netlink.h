#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "base/files.h"

namespace podloop::services::netlink {

template <class Plain>
std::string_view BytesOf(const Plain& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// Zeros if `bytes` is too short.
template <class Plain>
Plain Read(std::string_view bytes) {
  Plain value{};
  if (bytes.size() >= sizeof value) bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

std::string Attribute(uint16_t type, std::string_view value);
// The value of the first attribute of that type; empty if there is none.
std::string_view Find(std::string_view attributes, uint16_t type);
// The attributes of a message, which follow a header of its family's.
template <class Header>
std::string_view AttributesOf(std::string_view message) {
  return message.substr(std::min(sizeof(Header), message.size()));
}
// Up to the first NUL.
std::string TextOf(std::string_view value);

// Blocks, though the kernel answers from memory.
class Socket {
 public:
  static Result<Socket> Open(int protocol);

  Status Dump(uint16_t type, std::string_view request, const std::function<void(std::string_view)>& take);
  Status Change(uint16_t type, std::string_view request);

 private:
  explicit Socket(UniqueFd fd) : fd_(std::move(fd)) {}
  Status Ask(uint16_t type, uint16_t flags, std::string_view request,
             const std::function<void(std::string_view)>& take);

  UniqueFd fd_;
};

}  // namespace podloop::services::netlink
