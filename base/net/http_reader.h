#pragma once

#include <memory>
#include <string>

#include "base/net/http.h"
#include "base/net/stream.h"

namespace podloop {

// A request's or a response's first line and headers.
struct HttpHead {
  std::string method;
  std::string target;
  int status = 0;
  bool http11 = true;
  HttpHeaders headers;
};

// Reads HTTP/1 messages from a stream, one after another. What is malformed or too large is kInvalid.
class HttpReader {
 public:
  enum class Expect { kRequest, kResponse, kResponseWithoutBody };
  class Parser;

  explicit HttpReader(Stream& stream);
  ~HttpReader();

  // Waits for a message to begin. False if the stream ends first.
  Task<bool> AwaitMessage();
  // 1xx responses before the real one are skipped, and count towards `limit`.
  Task<Result<HttpHead>> ReadHead(Expect expect, size_t limit);
  // The next piece of the body; empty at its end.
  Task<Result<std::string>> ReadSome();
  Task<Result<std::string>> ReadAll(size_t limit);

  // The message has been read whole, and allows another to follow.
  bool MayContinue() const;
  bool overflowed() const { return overflowed_; }
  bool HasUnread() const { return !unread_.empty(); }
  std::string TakeUnread() { return std::exchange(unread_, {}); }

 private:
  Task<Result<HttpHead>> ReadRequestHead(size_t limit);
  Task<Result<HttpHead>> ReadResponseHead(Expect expect, size_t limit);
  Error Overflow(std::string_view part, size_t limit);

  Stream& stream_;
  std::string unread_;
  std::unique_ptr<Parser> parser_;
  bool overflowed_ = false;
};

std::string_view ReasonPhrase(int status);

}  // namespace podloop
