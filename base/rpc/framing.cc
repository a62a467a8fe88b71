#include "base/rpc/framing.h"

#include <fmt/core.h>

#include <utility>

namespace podloop::rpc {
namespace {

constexpr size_t kPrefixSize = 5;

// Moves bytes from the front of `from` until `to` has `size` of them. False if `from` runs out first.
bool FillTo(size_t size, std::string& to, std::string_view& from) {
  const std::string_view taken = from.substr(0, size - to.size());
  to += taken;
  from.remove_prefix(taken.size());
  return to.size() == size;
}

}  // namespace

std::string Framed(std::string_view message) {
  std::string bytes(1, '\0');
  bytes.reserve(kPrefixSize + message.size());
  for (const int shift : {24, 16, 8, 0}) bytes += static_cast<char>(message.size() >> shift);
  bytes += message;
  return bytes;
}

CallStatus MessageReader::Add(std::string_view bytes) {
  while (FillTo(kPrefixSize, prefix_, bytes)) {
    if (prefix_[0] != 0) return {StatusCode::kInternal, "the reply is compressed, which was not asked for"};
    size_t size = 0;
    for (const char byte : std::string_view(prefix_).substr(1)) size = size << 8 | static_cast<unsigned char>(byte);
    if (size > largest_message_) {
      return {StatusCode::kResourceExhausted, fmt::format("the reply is larger than {} bytes", largest_message_)};
    }
    partial_.reserve(size);
    if (!FillTo(size, partial_, bytes)) break;
    whole_.push_back(std::exchange(partial_, {}));
    prefix_.clear();
  }
  return {};
}

std::optional<std::string> MessageReader::Take() {
  if (whole_.empty()) return std::nullopt;
  std::string message = std::move(whole_.front());
  whole_.pop_front();
  return message;
}

}  // namespace podloop::rpc
