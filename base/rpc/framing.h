#pragma once

// gRPC puts five bytes before each message: a flag for compression, and the length.

#include <deque>
#include <optional>
#include <string>
#include <string_view>

#include "base/rpc/status.h"

namespace podloop::rpc {

std::string Framed(std::string_view message);

// Cuts the bytes of a reply into its messages.
class MessageReader {
 public:
  explicit MessageReader(size_t largest_message) : largest_message_(largest_message) {}

  // A message that is too large is refused by its length, before it takes any memory.
  CallStatus Add(std::string_view bytes);
  std::optional<std::string> Take();
  bool IsMidMessage() const { return !prefix_.empty(); }

 private:
  size_t largest_message_;
  std::string prefix_;
  std::string partial_;
  std::deque<std::string> whole_;
};

}  // namespace podloop::rpc
