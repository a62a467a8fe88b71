#pragma once

#include "base/net/http_reader.h"

namespace podloop {

// One message, as its bytes arrive.
class HttpReader::Parser {
 public:
  virtual ~Parser() = default;
  // Takes what it can from the front of `bytes`: the head first, and at a later call the body.
  virtual Status Feed(std::string& bytes) = 0;
  virtual Status FeedEnd() = 0;
  virtual bool IsDone() const = 0;
  virtual bool KeepsAlive() const = 0;

  HttpHead head;
  bool has_head = false;
  std::string body;
};

// For a chunk's size line, or the trailers.
inline constexpr size_t kMostFramingBytes = 16 << 10;

// Takes what Go's client takes, because servers have only ever had to satisfy the kubelet. A strict parser refuses
// much of that. It skips 1xx responses, and past the first 64 KiB of headers keeps only a Location.
std::unique_ptr<HttpReader::Parser> MakeResponseParser(bool without_body);

}  // namespace podloop
