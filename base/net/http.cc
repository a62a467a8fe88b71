#include "base/net/http.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/net/http_reader.h"
#include "base/text.h"

namespace podloop {
namespace {

bool IsVisible(unsigned char c) { return c > ' ' && c != 0x7f; }

bool IsToken(std::string_view text) {
  constexpr std::string_view kSeparators = "\"(),/:;<=>?@[\\]{}";
  return !text.empty() && std::ranges::all_of(text, [&](unsigned char c) {
    return IsVisible(c) && c < 0x80 && kSeparators.find(static_cast<char>(c)) == std::string_view::npos;
  });
}

Result<std::string> WithHeaders(std::string head, const HttpHeaders& headers) {
  for (const auto& [name, value] : headers) {
    // A bad name is not quoted: it is often a name and a value that lost their colon.
    if (!IsToken(name)) return Error{"a header's name holds a space or a separator", Code::kInvalid};
    if (!std::ranges::all_of(value, [](char c) { return IsVisible(c) || c == ' ' || c == '\t'; })) {
      return Error{fmt::format("the value of header {} holds a control character", name), Code::kInvalid};
    }
    head.append(name).append(": ").append(value).append("\r\n");
  }
  head += "\r\n";
  return head;
}

}  // namespace

std::optional<std::string_view> FindHeader(const HttpHeaders& headers, std::string_view name) {
  for (const auto& [key, value] : headers) {
    if (EqualsIgnoringCase(key, name)) return value;
  }
  return std::nullopt;
}

void RemoveHeader(HttpHeaders& headers, std::string_view name) {
  std::erase_if(headers, [&](const auto& header) { return EqualsIgnoringCase(header.first, name); });
}

Result<std::string> FormatHead(const HttpRequest& request) {
  if (!IsToken(request.method) || request.target.empty() || !std::ranges::all_of(request.target, IsVisible)) {
    return Error{"invalid method or path", Code::kInvalid};
  }
  return WithHeaders(request.method + " " + request.target + " HTTP/1.1\r\n", request.headers);
}

Result<std::string> FormatHead(const HttpResponse& response) {
  return WithHeaders(fmt::format("HTTP/1.1 {} {}\r\n", response.status, ReasonPhrase(response.status)),
                     response.headers);
}

}  // namespace podloop
