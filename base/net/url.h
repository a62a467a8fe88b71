#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace podloop {

// An http or https URL. The fragment is dropped.
struct Url {
  bool https = false;
  std::string host;  // An IPv6 address has no brackets.
  int port = 80;
  std::string target = "/";   // Path and query, escaped.
  std::string credentials{};  // user:password, unescaped.
  bool operator==(const Url&) const = default;

  // As in a Host header.
  std::string Authority() const;
  // Without the credentials.
  std::string Text() const;
  // Nor the query, which often holds a token.
  std::string PublicText() const;
};

// An error never quotes the text, which may hold a password.
Result<Url> ParseUrl(std::string_view text);
// Where `reference`, such as a Location header, leads from `base`.
Result<Url> ResolveUrl(const Url& base, std::string_view reference);
// A path and query as people write them, made fit for a request line. Escapes that are already there stay.
std::string RequestTarget(std::string_view text);
// An httpGet path, which the kubelet parses as a URL and then gives its own scheme, host and port. So only `target` and
// `credentials` are set.
Url ParseProbePath(std::string_view path);

// For one path segment or query value.
std::string EscapeUrlPart(std::string_view text);
std::optional<std::string> UnescapeUrlPart(std::string_view text);

struct HostPort {
  std::string host;
  int port = 0;
  bool operator==(const HostPort&) const = default;
};
std::string JoinHostPort(std::string_view host, int port);
// host:port or [v6]:port. The port may be left out only if there is a `default_port`.
Result<HostPort> SplitHostPort(std::string_view text, std::optional<int> default_port = std::nullopt);

// A query string's pairs, unescaped and in order.
struct Query {
  std::vector<std::pair<std::string, std::string>> pairs;

  // The first value of that name.
  std::optional<std::string_view> Find(std::string_view name) const;
  std::string_view Get(std::string_view name) const { return Find(name).value_or(""); }
  std::vector<std::string> All(std::string_view name) const;
  void Add(std::string name, std::string value) { pairs.emplace_back(std::move(name), std::move(value)); }
  // Escaped, without the "?".
  std::string Text() const;
};
std::optional<Query> ParseQuery(std::string_view text);

}  // namespace podloop
