#include "runtime/images/credentials.h"

#include <fnmatch.h>

#include <algorithm>

#include "base/json.h"
#include "base/net/sha256.h"
#include "base/text.h"

namespace podloop {
namespace {

// A registry key or a repository, taken apart.
struct Place {
  std::string host;
  std::string port;
  std::string path;  // Without a leading slash.
  auto operator<=>(const Place&) const = default;
};

Place PlaceOf(std::string_view registry, std::string_view path) {
  const size_t colon = registry.ends_with(']') ? std::string_view::npos : registry.rfind(':');
  Place place{.host = Lower(registry.substr(0, colon)), .path = std::string(path)};
  if (colon != std::string_view::npos) place.port = registry.substr(colon + 1);
  if (place.host == "index.docker.io" || place.host == "registry-1.docker.io") place.host = "docker.io";
  return place;
}

Place PlaceOfKey(std::string_view key) {
  if (const size_t scheme = key.find("://"); scheme != std::string_view::npos) key.remove_prefix(scheme + 3);
  const std::string_view registry = key.substr(0, key.find('/'));
  std::string_view path = key.substr(std::min(registry.size() + 1, key.size()));
  if (path.starts_with("v1/") || path.starts_with("v2/")) path.remove_prefix(3);
  return PlaceOf(registry, path);
}

bool Covers(const Place& key, const Place& image) {
  const auto label_matches = [](std::string_view pattern, std::string_view label) {
    return pattern == label || fnmatch(std::string(pattern).c_str(), std::string(label).c_str(), 0) == 0;
  };
  return key.port == image.port && image.path.starts_with(key.path) &&
         std::ranges::equal(Split(key.host, '.'), Split(image.host, '.'), label_matches);
}

// Go writes these characters as escapes too.
std::string AsGoWritesIt(const json::object& object) {
  constexpr std::pair<std::string_view, std::string_view> kEscapes[] = {
      {"<", "\\u003c"}, {">", "\\u003e"}, {"&", "\\u0026"}, {"\u2028", "\\u2028"}, {"\u2029", "\\u2029"}};
  const std::string plain = json::serialize(object);
  std::string text;
  for (std::string_view rest = plain; !rest.empty();) {
    const auto* escape = std::ranges::find_if(kEscapes, [&](const auto& row) { return rest.starts_with(row.first); });
    const bool found = escape != std::end(kEscapes);
    text += found ? escape->second : rest.substr(0, 1);
    rest.remove_prefix(found ? escape->first.size() : 1);
  }
  return text;
}

}  // namespace

std::string HashOf(const Login& login) {
  const std::pair<const char*, const std::string&> fields[] = {{"username", login.username},
                                                               {"password", login.password},
                                                               {"email", login.email},
                                                               {"identitytoken", login.identity_token},
                                                               {"registrytoken", login.registry_token}};
  json::object set;
  for (const auto& [key, value] : fields) {
    if (!value.empty()) set[key] = value;
  }
  return Sha256Hex(AsGoWritesIt(set));
}

Access AccessThrough(const Login& login) {
  if (login.secret) return {.secrets = {{*login.secret, HashOf(login)}}};
  if (login.account) return {.accounts = {*login.account}};
  return {.everyone = true};
}

bool MatchesImage(std::string_view pattern, const ImageName& image) {
  const std::string_view registry = pattern.substr(0, pattern.find('/'));
  return Covers(PlaceOf(registry, pattern.substr(std::min(registry.size() + 1, pattern.size()))),
                PlaceOf(image.registry, image.path));
}

Keyring Matching(const Keyring& keyring, const ImageName& image) {
  const Place wanted = PlaceOf(image.registry, image.path);
  Keyring found;
  std::ranges::copy_if(keyring, std::back_inserter(found),
                       [&](const Login& entry) { return Covers(PlaceOfKey(entry.server), wanted); });
  // Reverse order puts a longer path before its prefix, and a name before a glob.
  std::ranges::sort(found, std::greater(), [](const Login& entry) { return PlaceOfKey(entry.server); });
  return found;
}

}  // namespace podloop
