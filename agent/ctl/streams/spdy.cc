#include "agent/ctl/streams/spdy.h"

namespace podloop::ctl::spdy {
namespace {

constexpr size_t kHeadBytes = 8;
constexpr uint32_t kControlBit = 1U << 31;
constexpr uint32_t kControlOfVersion3 = kControlBit | 3U << 16;
constexpr uint32_t kSynStream = 1;
constexpr uint32_t kSynReply = 2;
constexpr uint32_t kRstStream = 3;
constexpr uint32_t kPing = 6;
constexpr uint32_t kFinFlag = 1U << 24;

std::string Word(size_t value) {
  return {static_cast<char>(value >> 24), static_cast<char>(value >> 16), static_cast<char>(value >> 8),
          static_cast<char>(value)};
}

uint32_t WordAt(std::string_view bytes, size_t at) {
  uint32_t value = 0;
  for (const char byte : bytes.substr(at, 4)) value = value << 8 | static_cast<uint8_t>(byte);
  return value;
}

// Deflate's block for bytes that are not compressed.
std::string StoredBlock(std::string_view bytes) {
  const size_t size = bytes.size();
  const std::string head{0, static_cast<char>(size), static_cast<char>(size >> 8), static_cast<char>(~size),
                         static_cast<char>(~size >> 8)};
  return head + std::string(bytes);
}

std::string ControlFrame(uint32_t type, const std::string& body) {
  return Word(kControlOfVersion3 | type) + Word(body.size()) + body;
}

}  // namespace

std::string OpenFrame(uint32_t stream, std::string_view type) {
  const std::string name = "streamtype";
  const std::string headers = Word(1) + Word(name.size()) + name + Word(type.size()) + std::string(type);
  // A connection's headers are one zlib stream. Stored blocks need no dictionary and no state; the empty one flushes.
  const std::string packed = (stream == 1 ? "\x78\x01" : "") + StoredBlock(headers) + StoredBlock("");
  const std::string no_parent_or_priority(6, '\0');
  return ControlFrame(kSynStream, Word(stream) + no_parent_or_priority + packed);
}

std::string DataFrame(uint32_t stream, std::string_view bytes) {
  return (Word(stream) + Word(bytes.size())).append(bytes);
}

std::string EndFrame(uint32_t stream) { return Word(stream) + Word(kFinFlag); }

std::string PingFrame() { return ControlFrame(kPing, Word(1)); }

void FrameReader::Add(std::string_view bytes) {
  bytes_.erase(0, taken_);
  taken_ = 0;
  bytes_ += bytes;
}

std::optional<Frame> FrameReader::Next() {
  const std::string_view rest = std::string_view(bytes_).substr(taken_);
  if (rest.size() < kHeadBytes) return std::nullopt;
  const uint32_t first = WordAt(rest, 0);
  const size_t length = WordAt(rest, 4) % kFinFlag;
  if (rest.size() < kHeadBytes + length) return std::nullopt;
  taken_ += kHeadBytes + length;
  const std::string_view body = rest.substr(kHeadBytes, length);
  if ((first & kControlBit) == 0)
    return Frame{Frame::Kind::kData, first, std::string(body), (WordAt(rest, 4) & kFinFlag) != 0};
  if (first == (kControlOfVersion3 | kSynReply)) return Frame{Frame::Kind::kReply, WordAt(body, 0)};
  if (first == (kControlOfVersion3 | kRstStream)) return Frame{Frame::Kind::kReset, WordAt(body, 0)};
  return Frame{};
}

}  // namespace podloop::ctl::spdy
