#include "base/net/proxy_rules.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "base/text.h"

namespace podloop {
namespace {

std::string EitherVariable(const char* first, const char* second) {
  for (const char* name : {first, second}) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != '\0') return value;
  }
  return "";
}

// 4 bytes or 16, and none if it is no address. An IPv4 address in IPv6's clothes has 4.
std::string AddressBytes(std::string_view text) {
  const std::string terminated(text);
  std::string bytes(sizeof(in6_addr), '\0');
  if (inet_pton(AF_INET, terminated.c_str(), bytes.data()) == 1) return bytes.substr(0, sizeof(in_addr));
  if (inet_pton(AF_INET6, terminated.c_str(), bytes.data()) != 1) return "";
  const std::string mapped = std::string(10, '\0') + "\xff\xff";
  return bytes.starts_with(mapped) ? bytes.substr(mapped.size()) : bytes;
}

bool IsInRange(std::string_view address, std::string_view range) {
  const size_t slash = range.find('/');
  const std::string network = AddressBytes(range.substr(0, slash));
  const std::optional<size_t> bits = ParseNumber<size_t>(range.substr(slash + 1));
  if (address.empty() || network.size() != address.size() || !bits || *bits > 8 * address.size()) return false;
  for (size_t bit = 0; bit < *bits; ++bit) {
    if (((address[bit / 8] ^ network[bit / 8]) & (0x80 >> (bit % 8))) != 0) return false;
  }
  return true;
}

bool EndsWithInAnyCase(std::string_view text, std::string_view end) {
  return text.size() >= end.size() && EqualsIgnoringCase(text.substr(text.size() - end.size()), end);
}

// `entry` is one of NO_PROXY's.
bool Excepts(std::string_view entry, const Url& url) {
  if (entry == "*") return true;
  const std::string address = AddressBytes(url.host);
  if (entry.find('/') != std::string_view::npos) return IsInRange(address, entry);
  if (const size_t colon = entry.rfind(':'); colon != std::string_view::npos && AddressBytes(entry).empty()) {
    const std::string_view port = entry.substr(colon + 1);
    if (!port.empty() && ParseNumber<int>(port) != url.port) return false;
    entry = entry.substr(0, colon);
    if (entry.starts_with('[') && entry.ends_with(']')) entry = entry.substr(1, entry.size() - 2);
  }
  if (entry.empty()) return false;
  if (!address.empty()) return AddressBytes(entry) == address;
  if (entry.starts_with("*.")) entry.remove_prefix(1);
  if (entry.starts_with('.')) return EndsWithInAnyCase(url.host, entry);
  return EqualsIgnoringCase(url.host, entry) || EndsWithInAnyCase(url.host, fmt::format(".{}", entry));
}

}  // namespace

ProxyRules ProxyRules::FromEnvironment() {
  return {EitherVariable("HTTP_PROXY", "http_proxy"), EitherVariable("HTTPS_PROXY", "https_proxy"),
          EitherVariable("NO_PROXY", "no_proxy")};
}

Result<std::optional<Url>> ProxyRules::operator()(const Url& url) const {
  const std::string& text = url.https ? https : http;
  const auto excepts = [&](std::string_view entry) { return Excepts(Trim(entry), url); };
  const bool local = EqualsIgnoringCase(url.host, "localhost") || excepts("127.0.0.0/8") || excepts("::1");
  if (text.empty() || local || std::ranges::any_of(Split(exceptions, ','), excepts)) return std::optional<Url>();

  Result<Url> proxy = ParseUrl(text.find("://") == std::string::npos ? "http://" + text : text);
  if (proxy && !proxy->https) return std::optional(std::move(*proxy));
  return Error{fmt::format("{} must be http://[USER:PASSWORD@]HOST[:PORT]; to go direct, add {} to NO_PROXY",
                           url.https ? "HTTPS_PROXY" : "HTTP_PROXY", url.host),
               Code::kInvalid};
}

}  // namespace podloop
