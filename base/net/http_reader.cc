#include "base/net/http_reader.h"

#include <fmt/core.h>

#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>

#include "base/net/http_parser.h"

namespace podloop {

namespace {

namespace http = boost::beast::http;

class RequestParser final : public HttpReader::Parser, private http::basic_parser</*isRequest=*/true> {
 public:
  RequestParser() {
    // HttpReader holds the limits.
    header_limit(std::numeric_limits<uint32_t>::max());
    body_limit(std::numeric_limits<uint64_t>::max());
  }

  Status Feed(std::string& bytes) override {
    if (bytes.empty()) return {};
    Failure failure;
    eager(has_head);
    bytes.erase(0, put(boost::asio::const_buffer(bytes.data(), bytes.size()), failure));
    if (failure && failure != http::error::need_more)
      return Error{"malformed HTTP: " + failure.message(), Code::kInvalid};
    return {};
  }
  Status FeedEnd() override {
    Failure failure;
    put_eof(failure);
    return failure ? Status(Error{"unexpected EOF", Code::kUnavailable}) : Status();
  }
  bool IsDone() const override { return is_done(); }
  bool KeepsAlive() const override { return keep_alive(); }

 private:
  using Failure = boost::beast::error_code;
  using Text = boost::beast::string_view;

  void on_request_impl(http::verb, Text method, Text target, int version, Failure&) override {
    head = {.method = std::string(method), .target = std::string(target), .http11 = version >= 11};
  }
  void on_response_impl(int, Text, int, Failure&) override {}
  void on_field_impl(http::field, Text name, Text value, Failure&) override {
    if (!has_head) head.headers.emplace_back(name, value);
  }
  void on_header_impl(Failure&) override { has_head = true; }
  size_t on_body_impl(Text piece, Failure&) override {
    body.append(piece.data(), piece.size());
    return piece.size();
  }
  size_t on_chunk_body_impl(uint64_t, Text piece, Failure& failure) override { return on_body_impl(piece, failure); }
  void on_body_init_impl(const boost::optional<uint64_t>&, Failure&) override {}
  void on_chunk_header_impl(uint64_t, Text, Failure&) override {}
  void on_finish_impl(Failure&) override {}
};

// The size up to and with the first empty line, which does not start before `from`; 0 if there is none yet.
size_t HeadSize(std::string_view bytes, size_t from) {
  for (size_t at = bytes.find('\n', from); at != std::string_view::npos; at = bytes.find('\n', at + 1)) {
    if (bytes.substr(at).starts_with("\n\n")) return at + 2;
    if (bytes.substr(at).starts_with("\n\r\n")) return at + 3;
  }
  return 0;
}

Error EndedEarly(size_t bytes_read) {
  if (bytes_read == 0) return {"EOF", Code::kUnavailable};
  return {"malformed HTTP: it ends in the headers", Code::kInvalid};
}

}  // namespace

HttpReader::HttpReader(Stream& stream) : stream_(stream) {}
HttpReader::~HttpReader() = default;

Task<bool> HttpReader::AwaitMessage() {
  if (unread_.empty()) {
    unread_.shrink_to_fit();
    parser_.reset();
    std::ignore = co_await stream_.Read(unread_);
  }
  co_return !unread_.empty();
}

Task<Result<HttpHead>> HttpReader::ReadHead(Expect expect, size_t limit) {
  return expect == Expect::kRequest ? ReadRequestHead(limit) : ReadResponseHead(expect, limit);
}

Task<Result<HttpHead>> HttpReader::ReadResponseHead(Expect expect, size_t limit) {
  parser_ = MakeResponseParser(expect == Expect::kResponseWithoutBody);
  for (size_t size = 0;;) {
    size += unread_.size();
    if (const Status fed = parser_->Feed(unread_); !fed) co_return fed.error();
    if (size - unread_.size() > limit) co_return Overflow("headers", limit);
    if (parser_->has_head) co_return std::move(parser_->head);
    const Result<size_t> count = co_await stream_.Read(unread_);
    if (!count) co_return count.error();
    if (*count == 0) co_return EndedEarly(size);
  }
}

Task<Result<HttpHead>> HttpReader::ReadRequestHead(size_t limit) {
  parser_.reset();
  size_t size = HeadSize(unread_, 0);
  while (size == 0 && unread_.size() <= limit) {
    const size_t searched = unread_.size() - std::min<size_t>(unread_.size(), 2);
    const Result<size_t> count = co_await stream_.Read(unread_);
    if (!count) co_return count.error();
    if (*count == 0) co_return EndedEarly(unread_.size());
    size = HeadSize(unread_, searched);
  }
  if (size == 0 || size > limit) co_return Overflow("headers", limit);

  std::string head = unread_.substr(0, size);
  unread_.erase(0, size);
  parser_ = std::make_unique<RequestParser>();
  if (const Status fed = parser_->Feed(head); !fed) co_return fed.error();
  if (!parser_->has_head) co_return Error{"malformed HTTP: bad line ending", Code::kInvalid};
  co_return std::move(parser_->head);
}

Task<Result<std::string>> HttpReader::ReadSome() {
  while (!parser_->IsDone()) {
    if (const Status fed = parser_->Feed(unread_); !fed) co_return fed.error();
    if (!parser_->body.empty() || parser_->IsDone()) break;
    if (unread_.size() > kMostFramingBytes) co_return Overflow("chunk framing", kMostFramingBytes);
    const Result<size_t> count = co_await stream_.Read(unread_);
    if (!count) co_return count.error();
    if (const Status ended = *count == 0 ? parser_->FeedEnd() : Status(); !ended) co_return ended.error();
  }
  // A watch or an idle connection may now wait for minutes.
  if (unread_.empty()) unread_.shrink_to_fit();
  co_return std::exchange(parser_->body, {});
}

Task<Result<std::string>> HttpReader::ReadAll(size_t limit) {
  std::string body;
  while (!parser_->IsDone()) {
    const Result<std::string> piece = co_await ReadSome();
    if (!piece) co_return piece.error();
    if (piece->size() > limit - body.size()) co_return Overflow("body", limit);
    body += *piece;
  }
  co_return body;
}

bool HttpReader::MayContinue() const { return parser_ && parser_->IsDone() && parser_->KeepsAlive(); }

Error HttpReader::Overflow(std::string_view part, size_t limit) {
  overflowed_ = true;
  return {fmt::format("more than {} bytes of {}", limit, part), Code::kInvalid};
}

std::string_view ReasonPhrase(int status) { return http::obsolete_reason(static_cast<http::status>(status)); }

}  // namespace podloop
