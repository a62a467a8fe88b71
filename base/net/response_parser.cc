#include <algorithm>
#include <charconv>

#include "base/net/http_parser.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr size_t kMostKeptHeadBytes = 64 << 10;  // Also of one line.

Error MalformedResponse(std::string_view what) { return {"malformed HTTP: " + std::string(what), Code::kInvalid}; }

bool IsDecimalDigit(char c) { return c >= '0' && c <= '9'; }

bool ListsToken(std::string_view list, std::string_view token) {
  return std::ranges::any_of(Split(list, ','),
                             [&](std::string_view item) { return EqualsIgnoringCase(Trim(item), token); });
}

class ResponseParser final : public HttpReader::Parser {
 public:
  explicit ResponseParser(bool without_body) : without_body_(without_body) {}

  Status Feed(std::string& bytes) override {
    const bool had_head = has_head;
    std::string_view rest = bytes;
    Status status;
    while (status && !rest.empty() && has_head == had_head && !IsDone()) {
      if (part_ == Part::kData || part_ == Part::kUntilClose) {
        TakeData(rest);
      } else {
        status = TakeLine(rest);
      }
    }
    bytes.erase(0, bytes.size() - rest.size());
    return status;
  }

  Status FeedEnd() override {
    if (part_ != Part::kUntilClose) return Error{"unexpected EOF", Code::kUnavailable};
    part_ = Part::kDone;
    return {};
  }

  bool IsDone() const override { return part_ == Part::kDone; }
  bool KeepsAlive() const override { return head.http11 && !framing_.closes; }

 private:
  enum class Part { kStatusLine, kHeaders, kData, kUntilClose, kChunkSize, kChunkEnd, kTrailers, kDone };
  struct Framing {
    std::optional<uint64_t> length;
    bool chunked = false;
    bool closes = false;
  };

  void TakeData(std::string_view& rest) {
    const std::string_view piece = part_ == Part::kData ? rest.substr(0, data_left_) : rest;
    body += piece;
    rest.remove_prefix(piece.size());
    if (part_ == Part::kUntilClose) return;
    data_left_ -= piece.size();
    if (data_left_ == 0) part_ = framing_.chunked ? Part::kChunkEnd : Part::kDone;
  }

  Status TakeLine(std::string_view& rest) {
    const size_t end = rest.find('\n');
    std::string_view line = rest.substr(0, end);
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    if (has_head) framing_bytes_ += line.size() + 1;
    if (framing_bytes_ > kMostFramingBytes) return MalformedResponse("too much chunk framing");
    if (end == std::string_view::npos || !begun_line_.empty()) {
      line = begun_line_ += line.substr(0, kMostKeptHeadBytes - begun_line_.size());
    }
    if (end == std::string_view::npos) return {};
    if (line.ends_with('\r')) line.remove_suffix(1);
    Status read = ReadLine(line);
    begun_line_.clear();
    return read;
  }

  Status ReadLine(std::string_view line) {
    switch (part_) {
      case Part::kStatusLine: return ReadStatusLine(line);
      case Part::kHeaders: return ReadHeaderLine(line);
      case Part::kChunkSize: return ReadChunkSize(line);
      case Part::kChunkEnd:
        part_ = Part::kChunkSize;
        return line.empty() ? Status() : MalformedResponse("a chunk is longer than its size");
      default:
        if (line.empty()) part_ = Part::kDone;
        return {};
    }
  }

  Status ReadStatusLine(std::string_view line) {
    constexpr size_t kVersionSize = std::string_view("HTTP/1.1 ").size();
    if (line.size() < kVersionSize || !line.starts_with("HTTP/") || !IsDecimalDigit(line[5]) || line[6] != '.' ||
        !IsDecimalDigit(line[7]) || line[8] != ' ') {
      return MalformedResponse("bad version");
    }
    std::string_view code = line.substr(std::min(line.find_first_not_of(' ', kVersionSize), line.size()));
    code = code.substr(0, code.find(' '));
    if (code.size() != 3 || !std::ranges::all_of(code, IsDecimalDigit)) return MalformedResponse("bad status code");
    head = {.status = *ParseNumber<int>(code), .http11 = line.substr(5, 3) >= "1.1"};
    framing_ = {};
    kept_bytes_ = 0;
    part_ = Part::kHeaders;
    return {};
  }

  // A header is judged only at the next line, which may continue it.
  Status ReadHeaderLine(std::string_view line) {
    if (line.starts_with(' ') || line.starts_with('\t')) {
      if (!header_) return MalformedResponse("the first header is indented");
      if (header_->second.size() < kMostKeptHeadBytes) header_->second.append(" ").append(Trim(line));
      return {};
    }
    if (Status ended = header_ ? EndHeader() : Status(); !ended) return ended;
    if (line.empty()) {
      EndHead();
      return {};
    }
    const size_t colon = line.find(':');
    if (colon == std::string_view::npos) return MalformedResponse("a header has no colon");
    header_.emplace(line.substr(0, colon), Trim(line.substr(colon + 1)));
    return {};
  }

  Status EndHeader() {
    auto [name, value] = *std::exchange(header_, std::nullopt);
    if (value.starts_with(' ') || value.ends_with(' ')) value = std::string(Trim(value));
    if (EqualsIgnoringCase(name, "Content-Length")) {
      const std::optional<uint64_t> length = ParseNumber<uint64_t>(value);
      if (!length || framing_.length.value_or(*length) != *length) return MalformedResponse("bad Content-Length");
      framing_.length = length;
    } else if (head.http11 && EqualsIgnoringCase(name, "Transfer-Encoding")) {
      if (framing_.chunked || !EqualsIgnoringCase(value, "chunked")) return MalformedResponse("bad Transfer-Encoding");
      framing_.chunked = true;
    } else if (EqualsIgnoringCase(name, "Connection")) {
      framing_.closes |= ListsToken(value, "close");
    }
    kept_bytes_ += sizeof(HttpHeaders::value_type) + name.size() + value.size();
    if (kept_bytes_ <= kMostKeptHeadBytes || (EqualsIgnoringCase(name, "Location") && !FindHeader(head.headers, name)))
      head.headers.emplace_back(std::move(name), std::move(value));
    return {};
  }

  void EndHead() {
    has_head = head.status / 100 != 1 || head.status == 101;
    if (!has_head) {
      part_ = Part::kStatusLine;
    } else if (without_body_ || head.status == 101 || head.status == 204 || head.status == 304) {
      part_ = Part::kDone;
    } else if (framing_.chunked) {
      part_ = Part::kChunkSize;
    } else if (framing_.length) {
      data_left_ = *framing_.length;
      part_ = data_left_ > 0 ? Part::kData : Part::kDone;
    } else {
      framing_.closes = true;
      part_ = Part::kUntilClose;
    }
  }

  Status ReadChunkSize(std::string_view line) {
    const std::string_view digits = Trim(line.substr(0, line.find(';')));
    const char* const end = std::to_address(digits.end());
    const auto [stop, error] = std::from_chars(std::to_address(digits.begin()), end, data_left_, 16);
    if (error != std::errc() || stop != end) return MalformedResponse("bad chunk size");
    framing_bytes_ = 0;
    part_ = data_left_ > 0 ? Part::kData : Part::kTrailers;
    return {};
  }

  bool without_body_;
  Part part_ = Part::kStatusLine;
  Framing framing_;
  std::string begun_line_;
  std::optional<HttpHeaders::value_type> header_;
  size_t kept_bytes_ = 0;
  size_t framing_bytes_ = 0;  // Since the last chunk's size.
  uint64_t data_left_ = 0;
};

}  // namespace

std::unique_ptr<HttpReader::Parser> MakeResponseParser(bool without_body) {
  return std::make_unique<ResponseParser>(without_body);
}

}  // namespace podloop
