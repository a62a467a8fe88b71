#include "base/net/url.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/url.hpp>

#include "base/text.h"

// Boost.URL takes only what RFC 3986 allows, where Go, and so the kubelet, takes a space in a path or an "@" in a
// password. So each part is escaped before Boost parses it.

namespace podloop {
namespace {

namespace urls = boost::urls;

constexpr size_t kNowhere = std::string_view::npos;

int DefaultPort(bool https) { return https ? 443 : 80; }

bool HasScheme(std::string_view reference) {
  const size_t end = reference.find_first_of(":/?#");
  return end != kNowhere && reference[end] == ':' && urls::grammar::alpha_chars(reference[0]);
}

// Leaves the escapes that are there already.
std::string EscapeRest(std::string_view text, const urls::grammar::lut_chars& allowed) {
  std::string escaped;
  while (!text.empty()) {
    const bool is_escape = text[0] == '%' && urls::make_pct_string_view(text.substr(0, 3)).has_value();
    const std::string_view piece = text.substr(0, is_escape ? 3 : text.find('%', 1));
    escaped += is_escape ? std::string(piece) : urls::encode(piece, allowed);
    text.remove_prefix(piece.size());
  }
  return escaped;
}

// Boost would unescape "%2F" as it removes the dots, so it gets the path with each "%" escaped once more.
std::string WithoutDotSegments(std::string_view path) {
  urls::url url("http://host");
  url.set_encoded_path(urls::encode(path, urls::pchars + '/'));
  // Boost 1.81's path() pads the result to its old length.
  std::string clean = UnescapeUrlPart(url.normalize_path().encoded_path()).value_or("/");
  // Boost keeps the steps that lead above the root.
  while (clean.starts_with("/../")) clean.erase(0, 3);
  return clean == "/.." ? "/" : clean;
}

}  // namespace

std::string Url::Authority() const {
  std::string authority = JoinHostPort(host, port);
  if (port == DefaultPort(https)) authority.resize(authority.rfind(':'));
  return authority;
}

std::string Url::Text() const { return (https ? "https://" : "http://") + Authority() + target; }

std::string Url::PublicText() const {
  const std::string text = Text();
  return text.substr(0, text.find('?'));
}

Result<Url> ParseUrl(std::string_view text) {
  const size_t scheme_end = text.find("://");
  const urls::scheme scheme = urls::string_to_scheme(text.substr(0, scheme_end));
  if (scheme_end == kNowhere || (scheme != urls::scheme::http && scheme != urls::scheme::https)) {
    return Error{"a URL must begin with http:// or https://", Code::kInvalid};
  }
  text.remove_prefix(scheme_end + 3);
  std::string_view authority = text.substr(0, text.find_first_of("/?#"));
  Url url{.https = scheme == urls::scheme::https, .target = RequestTarget(text.substr(authority.size()))};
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
  text = text.substr(0, text.find('#'));
  const std::string_view path = text.substr(0, text.find('?'));
  std::string target = (path.starts_with('/') ? "" : "/") + EscapeRest(path, urls::pchars + "/[]");
  // Go sends a query as it stands. Only what would break the request line is escaped.
  for (const char c : text.substr(path.size())) {
    if (const auto byte = static_cast<unsigned char>(c); byte <= ' ' || byte == 0x7f) {
      target += fmt::format("%{:02X}", byte);
    } else {
      target += c;
    }
  }
  return target;
}

Url ParseProbePath(std::string_view path) {
  const size_t scheme_size = HasScheme(path) ? path.find(':') + 1 : 0;
  std::string_view rest = path.substr(scheme_size);
  if (!rest.starts_with('/') || path.starts_with("///")) return {.target = RequestTarget(path)};
  if (!rest.starts_with("//")) return {.target = RequestTarget(rest)};
  rest.remove_prefix(2);
  const std::string_view authority = rest.substr(0, rest.find_first_of("/?#"));
  const size_t at = authority.rfind('@');
  return {.target = RequestTarget(rest.substr(authority.size())),
          .credentials = at == kNowhere ? "" : UnescapeUrlPart(authority.substr(0, at)).value_or("")};
}

std::string EscapeUrlPart(std::string_view text) { return urls::encode(text, urls::unreserved_chars); }

std::optional<std::string> UnescapeUrlPart(std::string_view text) {
  const auto escaped = urls::make_pct_string_view(text);
  return escaped ? std::optional(escaped->decode()) : std::nullopt;
}

std::string JoinHostPort(std::string_view host, int port) {
  return host.find(':') == kNowhere ? fmt::format("{}:{}", host, port) : fmt::format("[{}]:{}", host, port);
}

Result<HostPort> SplitHostPort(std::string_view text, std::optional<int> default_port) {
  // With its dots in place, Boost 1.81 takes 10.0.0.1.example.com for an address with something after it.
  const std::string escaped = text.starts_with('[')
                                  ? std::string(text)
                                  : urls::encode(text, urls::grammar::lut_chars(urls::grammar::alnum_chars) + ':');
  const auto authority = urls::parse_authority(escaped);
  if (!authority) return Error{"expected a host and a port number, with an IPv6 address in brackets", Code::kInvalid};
  std::string host = authority->host_address();
  const bool is_name = !host.empty() && !text.starts_with('[') && std::ranges::all_of(host, urls::unreserved_chars);
  if (!is_name && authority->host_type() != urls::host_type::ipv6) {
    return Error{"the host must be a name or an address, with an IPv6 address in brackets", Code::kInvalid};
  }
  // Boost 1.81's port_number() lets some numbers wrap around.
  const std::string_view digits = authority->port();
  const std::optional<int> port = digits.empty() ? default_port : std::optional<int>(ParseNumber<uint16_t>(digits));
  if (!port) return Error{"the port must be a number up to 65535", Code::kInvalid};
  return HostPort{std::move(host), *port};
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
  if (!urls::make_pct_string_view(text)) return std::nullopt;
  const std::string escaped = EscapeRest(text, urls::pchars);
  const auto params = urls::parse_query(escaped);
  if (!params) return std::nullopt;
  const urls::encoding_opts form(/*space_as_plus_=*/true);
  Query query;
  for (const auto& param : *params) {
    if (param.has_value || !param.key.empty()) query.Add(param.key.decode(form), param.value.decode(form));
  }
  return query;
}

}  // namespace podloop
