#pragma once

// The part of SPDY/3.1 that a client of a runtime's streaming server needs. That server has no flow control but TCP's.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace podloop::ctl::spdy {

struct Frame {
  enum class Kind { kData, kReply, kReset, kOther };
  Kind kind = Kind::kOther;
  uint32_t stream = 0;
  std::string data;   // Of kData.
  bool last = false;  // Of kData: the stream ends with it.
  bool operator==(const Frame&) const = default;
};

// Opens a stream with the one header `streamtype`. A connection's first must have the id 1.
std::string OpenFrame(uint32_t stream, std::string_view type);
// Less than 16 MiB.
std::string DataFrame(uint32_t stream, std::string_view bytes);
std::string EndFrame(uint32_t stream);
std::string PingFrame();

// Cuts bytes into frames, however they arrive.
class FrameReader {
 public:
  void Add(std::string_view bytes);
  std::optional<Frame> Next();

 private:
  std::string bytes_;
  size_t taken_ = 0;
};

}  // namespace podloop::ctl::spdy
