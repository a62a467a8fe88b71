#include "base/net/url.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace podloop {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

bool IsLetter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool IsUnreserved(char c) {
  return IsLetter(c) || (c >= '0' && c <= '9') || c == '-' || c == '.' || c == '_' || c == '~';
}
int DefaultPort(bool https) { return https ? 443 : 80; }

// The byte that a leading %XX stands for.
std::optional<char> LeadingEscape(std::string_view text) {
  if (text.size() < 3 || text[0] != '%') return std::nullopt;
  unsigned char byte = 0;
  const char* const digits = &text[1];
  if (std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2) return std::nullopt;
  return static_cast<char>(byte);
}

void AppendEscape(std::string& out, char c) { out += fmt::format("%{:02X}", static_cast<unsigned char>(c)); }

bool HasScheme(std::string_view text) {
  const size_t end = text.find_first_of(":/?#");
  return end != kNowhere && end > 0 && text[end] == ':' && IsLetter(text[0]);
}

std::string WithoutDotSegments(std::string_view path) {
  std::vector<std::string> kept;
  const std::vector<std::string_view> parts = Split(path.substr(1), '/');
  for (const std::string_view part : parts) {
    if (part == ".." && !kept.empty()) kept.pop_back();
    if (part != ".." && part != ".") kept.emplace_back(part);
  }
  if (!parts.empty() && (parts.back() == "." || parts.back() == "..")) kept.emplace_back();
  return "/" + Join(kept, "/");
}

std::optional<std::string> UnescapeQueryPart(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace(spaced, '+', ' ');
  return UnescapeUrlPart(spaced);
}

}  // namespace

std::string Url::Authority() const {
  std::string authority = JoinHostPort(host, port);
  if (port == DefaultPort(https)) authority.resize(authority.rfind(':'));
  return authority;
}

std::string Url::Text() const { return (https ? "https://" : "http://") + Authority() + target; }

Result<Url> ParseUrl(std::string_view text) {
  const size_t scheme_end = text.find("://");
  const std::string scheme = Lower(text.substr(0, scheme_end));
  if (scheme_end == kNowhere || (scheme != "http" && scheme != "https")) {
    return Error{"a URL must begin with http:// or https://", Code::kInvalid};
  }
  text.remove_prefix(scheme_end + 3);
  std::string_view authority = text.substr(0, text.find_first_of("/?#"));
  Url url{.https = scheme == "https", .target = RequestTarget(text.substr(authority.size()))};
  if (const size_t at = authority.rfind('@'); at != kNowhere) {
    auto credentials = UnescapeUrlPart(authority.substr(0, at));
    if (!credentials) return Error{"a % in the user or password must be written as %25", Code::kInvalid};
    url.credentials = std::move(*credentials);
    authority.remove_prefix(at + 1);
  }
  auto where = SplitHostPort(authority, DefaultPort(url.https));
  if (!where) return where.error();
  url.host = std::move(where->host);
  url.port = where->port;
  return url;
}

Result<Url> ResolveUrl(const Url& base, std::string_view reference) {
  if (HasScheme(reference)) return ParseUrl(reference);
  if (reference.starts_with("//")) return ParseUrl((base.https ? "https:" : "http:") + std::string(reference));
  Url url = base;
  reference = reference.substr(0, reference.find('#'));
  if (reference.empty()) return url;
  const std::string_view given = reference.substr(0, reference.find('?'));
  std::string path = base.target.substr(0, base.target.find('?'));
  if (!given.empty()) path.resize(given.starts_with('/') ? 0 : path.rfind('/') + 1);
  path += given;
  url.target = RequestTarget(WithoutDotSegments(path) + std::string(reference.substr(given.size())));
  return url;
}

std::string RequestTarget(std::string_view text) {
  constexpr std::string_view kAllowed = "!$&'()*+,/:;=?@[]";
  text = text.substr(0, text.find('#'));
  std::string target = text.starts_with('/') ? "" : "/";
  for (; !text.empty(); text.remove_prefix(1)) {
    if (IsUnreserved(text[0]) || kAllowed.find(text[0]) != kNowhere || LeadingEscape(text)) {
      target += text[0];
    } else {
      AppendEscape(target, text[0]);
    }
  }
  return target;
}

std::string EscapeUrlPart(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (IsUnreserved(c)) {
      escaped += c;
    } else {
      AppendEscape(escaped, c);
    }
  }
  return escaped;
}

std::optional<std::string> UnescapeUrlPart(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const std::optional<char> escaped = LeadingEscape(text);
    if (text[0] == '%' && !escaped) return std::nullopt;
    plain += escaped.value_or(text[0]);
    text.remove_prefix(escaped ? 3 : 1);
  }
  return plain;
}

std::string JoinHostPort(std::string_view host, int port) {
  return host.find(':') == kNowhere ? fmt::format("{}:{}", host, port) : fmt::format("[{}]:{}", host, port);
}

Result<HostPort> SplitHostPort(std::string_view text, std::optional<int> default_port) {
  HostPort where;
  if (text.starts_with('[')) {
    const size_t end = text.find(']');
    where.host = text.substr(1, end - 1);
    in6_addr address{};
    if (end == kNowhere || where.host.find('\0') != kNowhere ||
        inet_pton(AF_INET6, where.host.c_str(), &address) != 1) {
      return Error{"brackets must hold an IPv6 address", Code::kInvalid};
    }
    text.remove_prefix(end + 1);
  } else {
    where.host = text.substr(0, text.find(':'));
    if (where.host.empty() || !std::ranges::all_of(where.host, IsUnreserved)) {
      return Error{"the host must be a name or an address, with an IPv6 address in brackets", Code::kInvalid};
    }
    text.remove_prefix(where.host.size());
  }
  std::optional<int> port = text.empty() || text == ":" ? default_port : std::nullopt;
  if (text.size() > 1 && text[0] == ':') port = ParseNumber<uint16_t>(text.substr(1));
  if (!port) return Error{"the port must be a number up to 65535", Code::kInvalid};
  where.port = *port;
  return where;
}

std::optional<std::string_view> Query::Find(std::string_view name) const {
  for (const auto& [key, value] : pairs) {
    if (key == name) return value;
  }
  return std::nullopt;
}

std::vector<std::string> Query::All(std::string_view name) const {
  std::vector<std::string> values;
  for (const auto& [key, value] : pairs) {
    if (key == name) values.push_back(value);
  }
  return values;
}

std::string Query::Text() const {
  std::string text;
  for (const auto& [key, value] : pairs) {
    text += fmt::format("{}{}={}", text.empty() ? "" : "&", EscapeUrlPart(key), EscapeUrlPart(value));
  }
  return text;
}

std::optional<Query> ParseQuery(std::string_view text) {
  Query query;
  for (const std::string_view pair : Split(text, '&')) {
    if (pair.empty()) continue;
    const size_t equals = pair.find('=');
    auto name = UnescapeQueryPart(pair.substr(0, equals));
    auto value = UnescapeQueryPart(equals == kNowhere ? "" : pair.substr(equals + 1));
    if (!name || !value) return std::nullopt;
    query.Add(std::move(*name), std::move(*value));
  }
  return query;
}

}  // namespace podloop
